import torch
from torch import nn


class Net(nn.Module):
    def forward(self, x, weigh: bool = False):
        if weigh:
            w = [1.0, 2.0, 3.0, 4.0]
            x = x * x.new_tensor(w)
        return x


def build():
    return Net()


def other_use():
    return build()(inputs()[0], True)


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
