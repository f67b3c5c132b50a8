import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, learn=False):
        super().__init__()
        self.acts = [nn.PReLU() if learn else nn.ReLU() for _ in range(2)]

    def forward(self, x):
        for act in self.acts:
            x = act(x)
        return x


def build():
    return Net()


def other_use():
    return list(Net(True).state_dict())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
