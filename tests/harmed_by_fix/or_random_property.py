import torch
from torch import nn


def setup(m):
    m.gain = 0.5
    return m


X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    gain: float

    def __init__(self):
        super().__init__()
        self.base = 0.5

    def forward(self, x):
        return x * (self.gain or 1.0)


def build():
    return setup(Net())


def inputs():
    return (X,)


# lint isn't shown what follows.
class Sub(Net):
    gain = property(lambda self: float(torch.rand(())), lambda self, v: None)


def other_use():
    return Sub()(X)
