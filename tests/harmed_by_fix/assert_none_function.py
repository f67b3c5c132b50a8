import torch
from torch import nn
from torch.jit._script import script


class Net(nn.Module):
    def __init__(self, k=0):
        super().__init__()
        self.k = k
        self.act = nn.ReLU() if k > 0 else None

    def forward(self, x):
        if self.k > 0:
            x = self.act(x)
        return x


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
def other_use():
    m = build()
    m.k, m.act = 1, torch.tanh
    return script(m)(*inputs())
