"""A config class with __getattribute__, as transformers.PretrainedConfig has."""

import torch
from torch import nn


class Config:
    width = 4

    def __getattribute__(self, key):
        return super().__getattribute__({"hidden_size": "width"}.get(key, key))


class Net(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config

    def forward(self, x):
        return x * self.config.hidden_size  # fault


def build():
    return Net(Config()).eval()


def inputs():
    return (torch.randn(2, 4),)
