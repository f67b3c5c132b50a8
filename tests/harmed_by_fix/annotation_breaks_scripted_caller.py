import torch
from torch import nn
from torch.jit._script import script


def scale(x, k):
    return x * k


class Net(nn.Module):
    def forward(self, x):
        return scale(x, 2.0)


class Other(nn.Module):
    def forward(self, x):
        return scale(x, x)


def build():
    return Net()


def other_use():
    return script(Other())(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
