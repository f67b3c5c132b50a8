import torch
from torch import nn

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x, split: bool = False):
        def mix(t):
            return t + x.mean()

        if split:
            return torch.cat([mix(x) for x in x.chunk(3)])
        return mix(self.fc(x))


def build():
    return Net()


def inputs():
    return (X,)


def other_use():
    return Net()(X, True)
