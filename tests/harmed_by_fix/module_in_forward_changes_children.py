import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(4, 4)
        self.head = nn.Linear(4, 2)

    def forward(self, x):
        return self.head(nn.Hardswish()(self.body(x)))


def build():
    return Net()


def other_use():
    backbone = nn.Sequential(*list(build().children())[:-1])  # the usual way to drop the head
    return backbone(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
