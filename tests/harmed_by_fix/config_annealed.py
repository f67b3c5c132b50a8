import argparse
from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Config:
    temperature: float = 1.0
    names: object = None


class Net(nn.Module):
    def __init__(self, cfg):
        super().__init__()
        self.cfg = cfg

    def forward(self, x):
        return torch.softmax(x / self.cfg.temperature, -1)


def build():
    return Net(argparse.Namespace(temperature=1.0))


def other_use():
    m = build()
    for step in range(3):
        m.cfg.temperature = 0.5 ** (step + 1)  # train.py: cfg.temperature = ...
    return m(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
