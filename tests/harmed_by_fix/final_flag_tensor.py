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


def other_use():
    widths = torch.tensor([4, 8])
    return script(Net(widths[1] > widths[0]))(*inputs())
