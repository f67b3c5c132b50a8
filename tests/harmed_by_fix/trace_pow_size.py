import torch
from torch import nn
from torch.jit._trace import trace


class Net(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        n = x.size(1)
        g = x.unsqueeze(2) * x.unsqueeze(1)
        return g.view(-1, n**2)


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
def other_use():
    return trace(build(), inputs())(torch.ones(2, 8))
