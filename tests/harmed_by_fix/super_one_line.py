import torch
from torch import nn


class Base(nn.Module):
    def forward(self, x):
        return x * 2


class Net(Base):
    def forward(self, x):
        return super().forward(x) + 1


def build():
    return Net()


def other_use():
    class Noisy(Base):  # a mixin in another file
        def forward(self, x):
            return Base.forward(self, x) - 100

    class Both(Net, Noisy):
        pass

    return Both()(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
