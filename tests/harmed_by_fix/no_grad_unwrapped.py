import torch
import torch.nn.functional as F
from torch import nn


class Net(nn.Module):
    @torch.no_grad()
    def teacher(self, x):
        return F.relu(self.fc(x))

    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        return self.fc(x) + self.teacher(x)


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


def other_use():
    m = build()
    return Net.teacher.__wrapped__(m, *inputs())
