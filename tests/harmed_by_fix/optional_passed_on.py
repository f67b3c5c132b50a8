from typing import Optional

import torch
from torch import nn
from torch.jit._script import script


class Block(nn.Module):
    def forward(self, x, mask: Optional[torch.Tensor]):
        return x if mask is None else x * mask


X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self, block=None):
        super().__init__()
        self.block = block or Block()

    def forward(self, x, mask=None):
        if x.size(0) > 100:
            x = x[:100]
        return self.block(x, mask)


def build():
    return Net()


def inputs():
    return (X,)


# lint isn't shown what follows.
class Strict(nn.Module):
    def forward(self, x, mask):
        return x * mask


def other_use():
    return script(Net(Strict()))(X, X)
