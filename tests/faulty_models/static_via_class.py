"""A static method calls another through the class's name. It fails only when a subclass is scripted."""

import torch
from torch import nn


class Framer(nn.Module):
    @staticmethod
    def whole(n: int, hop: int) -> int:
        return n // hop * hop

    @staticmethod
    def spare(n: int, hop: int) -> int:
        return n - Framer.whole(n, hop)  # fault


class Trim(Framer):
    def forward(self, x):
        return x[self.spare(x.size(0), 4) :]


def build():
    return Trim()


def inputs():
    return (torch.rand(10),)
