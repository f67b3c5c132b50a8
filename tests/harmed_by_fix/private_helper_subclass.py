import torch
from torch import nn
from torch.jit._script import script

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def _scale(self, x, s):
        return x * s

    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        return self._scale(self.fc(x), 0.5)


def build():
    return Net()


def inputs():
    return (X,)


# lint isn't shown what follows.
class Sub(Net):
    def forward(self, x):
        return self._scale(x, self.fc.bias)


def other_use():
    return script(Sub())(X)
