import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.__gain = 2.0

    def forward(self, x):
        return x * self.__gain


def build():
    return Net()


def other_use():
    class Sub(Net):  # in another file
        def __init__(self):
            super().__init__()
            self._gain = 9.0

    return Sub()(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
