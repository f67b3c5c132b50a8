import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, k=1):
        super().__init__()
        self.k = k
        self.aux = nn.Linear(4, 4)

    def forward(self, x):
        if self.k > 0:
            a = self.aux(x)
        x = x * 2
        if self.k > 0:
            return x, a
        return x, x


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
class NoAux(nn.Module):
    def forward(self, x):
        return None


def other_use():
    m = build()
    m.aux = NoAux()
    return m(*inputs())
