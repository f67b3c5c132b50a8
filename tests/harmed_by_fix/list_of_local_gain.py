import torch
from torch import nn
from torch.jit._script import script

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self, gain=0.5):
        super().__init__()
        self.gain = gain

    def forward(self, x):
        gains = []
        for i in range(2):
            g = self.gain * (i + 1)
            gains.append(g)
        return x * gains[0] + gains[1]


def build():
    return Net()


def inputs():
    return (X,)


def other_use():
    return script(Net(torch.ones(4)))(X)
