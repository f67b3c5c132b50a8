import numpy as np
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.mode = "max"

    def forward(self, x):
        if self.mode == "max":
            return x.max(1)[0]
        return torch.from_numpy(np.median(x.numpy(), 1))


class Median(Net):
    def __init__(self):
        super().__init__()
        self.mode = "median"


def build():
    return Net()


def other_use():
    return Median()(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
