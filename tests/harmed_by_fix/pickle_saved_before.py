import argparse

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, cfg):
        super().__init__()
        self.cfg = cfg

    def forward(self, x):
        return x * self.cfg.scale


def build():
    return Net(argparse.Namespace(scale=2.0))


def other_use():
    # torch.save(model) before --fix, torch.load after: the saved __dict__ is what the old __init__ made
    state = dict(nn.Module().__dict__, cfg=argparse.Namespace(scale=2.0))
    m = Net.__new__(Net)
    m.__setstate__(state)
    return m(*inputs())


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)
