import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, octave=1):
        super().__init__()
        self.octave = octave

    def forward(self, x):
        gain = 1
        if self.octave != 0:
            gain = 2**self.octave
        return x * gain


def build():
    return Net()


def other_use():
    return Net(-1)(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
