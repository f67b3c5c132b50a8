import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, norms=3):
        super().__init__()
        self.convs = nn.ModuleList([nn.Linear(4, 4) for _ in range(3)])
        self.norms = nn.ModuleList([nn.LayerNorm(4) for _ in range(norms)])

    def forward(self, x):
        for i in range(len(self.convs)):
            x = self.convs[i](x)
            if i == len(self.norms):
                return x
            x = self.norms[i](x)
        return x


def build():
    return Net()


def other_use():
    return Net(norms=2)(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
