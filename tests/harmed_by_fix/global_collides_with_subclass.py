import torch
from torch import nn

SCALE = 2.0


class Net(nn.Module):
    def forward(self, x):
        return x * SCALE


class Big(Net):
    SCALE = 100.0  # its own constant, for something else

    def loss(self, x):
        return self(x).sum() / self.SCALE


def build():
    return Net()


def other_use():
    return Big()(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
