import torch
from torch import nn
from torch.jit._script import script

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self, layer=None):
        super().__init__()
        self.layer = layer or nn.GRU(4, 4)

    def forward(self, x):
        outs = []
        for i in range(2):
            outs.append(self.layer(x + i))
        return outs[-1][0]


def build():
    return Net()


def inputs():
    return (X,)


# lint isn't shown what follows.


def other_use():
    return script(Net(nn.Linear(4, 4)))(X)
