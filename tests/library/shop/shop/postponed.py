from __future__ import annotations

import enum
from typing import Optional

import torch
from torch import Tensor, nn


class Side(enum.Enum):
    LEFT = 0
    RIGHT = 1


class Blend(nn.Module):
    def __init__(self, alpha: Optional[float]):
        super().__init__()
        self.alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return _blend(x, self.alpha)


def _blend(x: Tensor, alpha: Optional[float]) -> Tensor:
    return x if alpha is None else x * alpha


class Resize(nn.Module):
    def __init__(self, side: Side):
        super().__init__()
        self.right = side.name == "RIGHT"

    def forward(self, x: Tensor) -> Tensor:
        return torch.flip(x, [0]) if self.right else x
