import torch
import torch.nn.functional as F
from torch import nn

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x, y):
        return F.interpolate(x, scale_factor=y.size(2) // x.size(2)) + y


def build():
    return Net()


def inputs():
    return (
        X.view(1, 3, 4),
        torch.ones(1, 3, 8),
    )


def other_use():
    return torch.fx.symbolic_trace(Net())(*inputs())
