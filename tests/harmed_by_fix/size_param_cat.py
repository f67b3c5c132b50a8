import torch
from torch import nn
from torch.jit._script import script


def crop(x, n):
    return x[:n], n + 1


X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return crop(x, 2)


def build():
    return Net()


def inputs():
    return (X,)


def other_use():
    return script(crop)(X, torch.tensor(2))
