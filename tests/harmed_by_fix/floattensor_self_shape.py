import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.shape = shape

    def forward(self, x):
        return x.sum() + torch.FloatTensor(self.shape).fill_(1)


def build():
    return Net(torch.Size([3, 4]))


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
def other_use():
    return Net((2, 3))(*inputs())
