import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, tied=False):
        super().__init__()
        self.a = nn.Linear(4, 4)
        self.b = self.a if tied else nn.Linear(4, 4)

    def forward(self, x):
        for layer in self._modules.values():
            x = layer(x)
        return x


def build():
    return Net()


def other_use():
    return Net(tied=True)(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
