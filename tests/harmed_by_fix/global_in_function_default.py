import sys

import torch
from torch import nn

SCALE = 2.0


def scaled(x):
    return x * SCALE


class Net(nn.Module):
    def forward(self, x):
        return scaled(x)


def build():
    return Net()


def other_use():
    sys.modules[__name__].SCALE = 5.0
    return build()(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
