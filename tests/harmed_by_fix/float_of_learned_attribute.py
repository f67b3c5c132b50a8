import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, learn=False):
        super().__init__()
        self.eps = 1
        if learn:
            self.eps = nn.Parameter(torch.tensor(1.0))

    def shift(self, x, by: float):
        return x + by

    def forward(self, x):
        return self.shift(x, self.eps)


def build():
    return Net()


def other_use():
    return Net(True)(*inputs()).requires_grad


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
