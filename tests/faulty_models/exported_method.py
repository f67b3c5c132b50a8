"""An exported method that gives other numbers when it is scripted."""

import torch
from torch import nn


class Plugin(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        return self.fc(x)

    @torch.jit.export
    def step(self, x, gain: float):
        return x * (gain or 0.125)  # fault


def build():
    return Plugin().eval()


def inputs():
    return (torch.randn(2, 4),)
