import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.pre = nn.Tanh()

    def forward(self, x):
        y = self.pre(x)
        return y.mean(axis=1, keepdims=True)


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
def other_use():
    m = build()
    m.pre = nn.Identity()
    return m(inputs()[0].numpy())
