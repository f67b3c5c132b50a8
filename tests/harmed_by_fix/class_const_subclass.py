import torch
from torch import nn
from torch.jit._script import script


class Net(nn.Module):
    scale = 2.0

    def __init__(self):
        super().__init__()

    def forward(self, x):
        return x * self.scale


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
class PerChannel(Net):
    def __init__(self):
        super().__init__()
        self.scale = torch.arange(4.0)


def other_use():
    return script(PerChannel())(*inputs())
