import torch
from torch import nn


class Net(nn.Module):
    def __call__(self, x):
        return x * 2


class Sub(Net):
    def forward(self, x):
        return super().__call__(x) + 1


def build():
    return Net()


def other_use():
    return Sub()(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
