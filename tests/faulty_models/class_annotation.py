"""A class annotation names a base class, as in Stable-Baselines3."""

import torch
from torch import nn


class Extractor(nn.Module):
    def forward(self, x):
        return x.flatten(1)


class Policy(nn.Module):
    extractor: Extractor  # fault

    def __init__(self):
        super().__init__()
        self.extractor = Extractor()

    def forward(self, x):
        return torch.distributions.Normal(self.extractor(x), 1.0).mean  # fault


def build():
    return Policy().eval()


def inputs():
    return (torch.randn(2, 4),)
