import torch
import torch.nn.functional as F
from torch import nn


class Net(nn.Module):
    def __init__(self, act=F.relu):
        super().__init__()
        self.act = act

    def forward(self, x):
        if self.act is not None:
            x = self.act(x)
        return x


def build():
    return Net()


def other_use():
    m = Net(None)
    m.act = torch.tanh
    return m(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
