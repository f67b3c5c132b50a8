import torch
from torch import nn
from torch.jit._script import script


class Net(nn.Module):
    def __init__(self, aux=False):
        super().__init__()
        self.use_aux = aux
        self.fc = nn.Linear(4, 4)
        if aux:
            self.aux = nn.Linear(4, 4)

    def forward(self, x):
        x = self.fc(x)
        if self.use_aux:
            x = x + self.aux(x)
        return x


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
def other_use():
    s = script(Net(True))
    s.use_aux = False
    return s(*inputs())
