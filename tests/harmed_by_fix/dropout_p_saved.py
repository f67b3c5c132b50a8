import torch
from torch import nn

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self, p=0):
        super().__init__()
        self.drop = nn.Dropout(p)

    def forward(self, x):
        return self.drop(x)


def build():
    return Net()


def inputs():
    return (X,)


def other_use():
    return f"run_p{Net().drop.p}"
