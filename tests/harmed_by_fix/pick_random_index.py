import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.ops = nn.ModuleList([nn.Linear(4, 4) for _ in range(3)])

    def forward(self, x, sample: bool = False):
        return self.ops[int(torch.randint(3, [1])) if sample else 0](x)


def build():
    return Net()


def other_use():
    m = build()
    return [m(inputs()[0], True) for _ in range(8)]


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
