import torch
from torch import nn
from torch.jit._script import script


def scaled(x, s):
    return x * s


class Net(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return scaled(x, 0.5)


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
def other_use():
    return script(scaled)(torch.ones(4), torch.arange(4.0))
