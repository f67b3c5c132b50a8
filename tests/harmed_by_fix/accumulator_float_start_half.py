import torch
from torch import nn


class Net(nn.Module):
    def forward(self, x):
        loss = 0.0
        for i in range(x.size(0)):
            loss += x[i].pow(2).mean()
        return loss


def build():
    return Net()


def other_use():
    return build()(inputs()[0].half())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
