import torch
from torch import nn

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        return x * 2 if x.ndimension() == 2 else x


def build():
    return Net()


def inputs():
    return (X,)


# lint isn't shown what follows.
class Lazy:
    def ndimension(self):
        return 2

    def __mul__(self, k):
        return X * k


def other_use():
    return Net()(Lazy())
