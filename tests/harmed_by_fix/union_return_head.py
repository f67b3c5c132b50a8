import torch
from torch import nn
from torch.jit._script import script

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self, head=None):
        super().__init__()
        self.head = head or nn.GRU(4, 4)

    def forward(self, x):
        if x.size(0) == 1:
            return x
        return self.head(x)


def build():
    return Net()


def inputs():
    return (X,)


def other_use():
    return script(nn.Sequential(Net(nn.Linear(4, 4)), nn.ReLU()))(X)
