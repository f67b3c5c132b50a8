import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, down=None):
        super().__init__()
        self.down = down

    def forward(self, x):
        if self.down:
            x = self.down(x)
        return x


def build():
    return Net(nn.Linear(4, 4))


def other_use():
    return Net(down=False)(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
