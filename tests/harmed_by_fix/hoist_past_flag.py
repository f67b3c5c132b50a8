from typing import Optional

import torch
from torch import nn

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    state: Optional[torch.Tensor]

    def __init__(self, cfg):
        super().__init__()
        self.carry = cfg["carry"]
        if self.carry:
            self.state = None

    def forward(self, x):
        if self.carry and self.state is not None:
            x = x + self.state
        return x


def build():
    return Net({"carry": True})


def inputs():
    return (X,)


def other_use():
    return Net({"carry": False})(X)
