import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.shape = list(shape)

    def forward(self, x):
        return x.view(*self.shape)


def build():
    return Net(-1, 2)


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


def other_use():
    return Net((2, 6))(*inputs())
