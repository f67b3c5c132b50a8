import torch
from torch import nn
from torch.jit._script import script

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.first = True

    def forward(self, x):
        if self.first:  # noqa: SIM108
            y = x.size(0)
        else:
            y = x
        return self.fc(x) + y


def build():
    return Net()


def inputs():
    return (X,)


# lint isn't shown what follows.
class Sub(Net):
    def forward(self, x):
        if self.first:
            self.first = False
            x = x * 2
        return self.fc(x)


def other_use():
    return script(Sub())(X)
