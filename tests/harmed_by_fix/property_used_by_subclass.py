import torch
from torch import nn
from torch.jit._script import script


class Net(nn.Module):
    @property
    def classes(self):
        return self.head.out_features

    def __init__(self, k=0):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.head = nn.Linear(4, k) if k else None

    def forward(self, x):
        return self.fc(x)


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
class Sub(Net):
    def forward(self, x):
        return self.head(x) / self.classes


def other_use():
    return script(Sub(3))(*inputs())
