"""A submodule returns an Optional, and its caller does arithmetic on it."""

from typing import Optional, Tuple

import torch
from torch import Tensor, nn


class Spring(nn.Module):
    def __init__(self):
        super().__init__()
        self.with_slope = True

    def forward(self, x: Tensor) -> Tuple[Tensor, Optional[Tensor]]:
        if self.with_slope:
            return x.square().sum(), 2 * x
        return x.square().sum(), None


class InOtherUnits(nn.Module):
    def __init__(self):
        super().__init__()
        self.spring = Spring()
        self.unit = 4.0

    def forward(self, x):
        height, slope = self.spring(x)
        return height * self.unit, slope * self.unit  # fault


def build():
    return InOtherUnits()


def inputs():
    return (torch.rand(3, 2),)
