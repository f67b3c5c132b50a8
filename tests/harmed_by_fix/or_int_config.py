import torch
from torch import nn
from torch.jit._script import script

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self, gain=0.5):
        super().__init__()
        self.gain = gain

    def forward(self, x):
        return x * (self.gain or 1.0)


def build():
    return Net()


def inputs():
    return (X,)


def other_use():
    return script(Net(1))(X)
