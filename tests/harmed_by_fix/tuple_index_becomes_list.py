from typing import List

import torch
from torch import nn


class Net(nn.Module):
    def forward(self, x, at: List[int], pick: bool = False):
        where = tuple(at)
        if pick:
            return x[where]
        return x.sum(where)


def build():
    return Net()


def inputs():
    return (torch.arange(12.0).view(3, 4), [0, 1])


def other_use():
    return build()(*inputs(), True)
