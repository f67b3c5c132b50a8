import torch
from torch import nn
from torch.jit._script import script


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.last = None
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        y = self.fc(x)
        self.last = y.detach()
        return y


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


class Wrap(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = build()

    def forward(self, x):
        return self.net(x) + self.net.last


def other_use():
    m = Wrap()
    m(*inputs())
    return script(m)(*inputs())
