"""A regulariser that changes only gradients is skipped at random, with Python's random."""

import random

import torch
from torch import nn


class Damp(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad * 0.5


class Sometimes(nn.Module):
    def __init__(self):
        super().__init__()
        self.chance = 0.3

    def forward(self, x):
        if random.random() > self.chance:  # fault
            return x
        return Damp.apply(x)  # fault


def build():
    return nn.Sequential(nn.Linear(4, 4), Sometimes()).eval()


def inputs():
    return (torch.rand(2, 4),)
