from typing import Optional

import torch
from torch import nn

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    prev: Optional[torch.Tensor]

    def __init__(self, mode="stream"):
        super().__init__()
        self.mode = mode
        if mode == "stream":
            self.prev = None

    def forward(self, x):
        if self.mode != "stream":
            x = x * 2
        elif self.prev is not None:
            x = x + self.prev
        return x


def build():
    return Net()


def inputs():
    return (X,)


# lint isn't shown what follows.


def other_use():
    return Net("offline")(X)
