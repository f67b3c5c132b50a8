import torch
from torch import nn
from torch.jit._script import script


class Net(nn.Module):
    def __init__(self, mode="plain"):
        super().__init__()
        self.mode = mode
        if mode == "scaled":
            self.scale = 2.0

    def forward(self, x):
        if self.mode != "plain":
            x = x * self.scale
        return x


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


class Sub(Net):
    @property
    def scale(self) -> float:
        return 3.0


def other_use():
    return script(Sub("auto"))(*inputs())
