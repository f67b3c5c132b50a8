"""A streaming layer whose cache is trimmed by a helper once it is full."""

from typing import Optional

import torch
from torch import nn


class Stream(nn.Module):
    cache: Optional[torch.Tensor]

    def __init__(self, window=64):
        super().__init__()
        self.window = window
        self.proj = nn.Linear(4, 4)
        self.cache = None

    def trim(self):
        cache = self.cache
        if cache is not None:
            self.cache = cache[:, -self.window :]

    def forward(self, x):
        if self.cache is not None:
            self.trim()
            x = torch.cat([self.cache, x], 1)
        self.cache = x.detach()
        return self.proj(x.mean(1))


def build():
    return Stream().eval()


def inputs():
    return (torch.randn(1, 2, 4),)


def other_use():
    """The same configuration and input shape; only more calls."""
    m = build()
    for i in range(200):
        y = m(torch.full((1, 2, 4), float(i)))
    return list(m.cache.shape), y
