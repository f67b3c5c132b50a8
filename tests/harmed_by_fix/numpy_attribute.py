import numpy as np
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, std=(2.0,)):
        super().__init__()
        self.n = np.prod(std)

    def forward(self, x):
        return x / self.n


def build():
    return Net((2, 2))


def other_use():
    return Net((0.5, 5.0))(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
