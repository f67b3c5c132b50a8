import argparse

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, args=None):
        super().__init__()
        self.args = args
        self.scaled = args is not None

    def forward(self, x):
        if self.scaled:
            x = x * self.args.alpha
        return x


def build():
    return Net(argparse.Namespace(alpha=0.9))


def other_use():
    return Net()(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
