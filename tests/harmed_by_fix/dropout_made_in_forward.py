import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, p=0.0):
        super().__init__()
        self.p = p

    def forward(self, x):
        return nn.Dropout(self.p)(x)


def build():
    return Net()


def other_use():
    return Net(0.5).eval()(*inputs())  # Monte Carlo dropout


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
