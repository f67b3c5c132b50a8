import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, n=2):
        super().__init__()
        self.n = n
        self.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(n)])

    def forward(self, x):
        for i in range(self.n):
            x = self.layers[i](x)
        return x


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
class Cyclic(nn.ModuleList):
    def __getitem__(self, i):
        return super().__getitem__(i % len(self))


def other_use():
    m = Net(4)
    m.layers = Cyclic([nn.Linear(4, 4)])
    return m(*inputs())
