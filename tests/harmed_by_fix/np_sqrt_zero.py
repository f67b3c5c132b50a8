import numpy as np
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, prior=0.5):
        super().__init__()
        self.prior = prior

    def forward(self, x):
        return torch.sigmoid(x + np.log(self.prior))


def build():
    return Net()


def other_use():
    return Net(0.0)(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
