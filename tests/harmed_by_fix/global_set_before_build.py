import sys

import torch
from torch import nn

EPS = 1e-5


class Net(nn.Module):
    def forward(self, x):
        return x / (x.abs().sum() + EPS)


def build():
    return Net()


def other_use():
    sys.modules[__name__].EPS = 10.0  # train.py: net.EPS = args.eps, before any model is built
    return build()(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
