import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, depth=2):
        super().__init__()
        self.depth = depth
        self.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(depth)])

    def forward(self, x):
        for i in range(self.depth):
            x = self.layers[i](x)
        return x


class WithAux(Net):
    def __init__(self):
        super().__init__()
        self.layers.append(nn.Linear(4, 4))  # an auxiliary head, used by aux()

    def aux(self, x):
        return self.layers[-1](self(x))


def build():
    return Net()


def other_use():
    return WithAux()(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
