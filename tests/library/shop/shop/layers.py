import dataclasses
import enum
from typing import Literal, Optional

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Kind(enum.Enum):
    SOFT = "soft"
    HARD = "hard"


class Mix(nn.Module):
    def __init__(self, alpha: Optional[float], kind: Kind, order: Literal["first", "last"]):
        super().__init__()
        self.alpha, self.hard, self.first = alpha or 0.25, kind is Kind.HARD, order == "first"

    def forward(self, x):
        x = F.dropout(x, self.alpha, self.training)
        return x.relu() if self.hard and self.first else x


class Unhinted(nn.Module):
    def __init__(self, amount):
        super().__init__()
        self.amount = amount

    def forward(self, x):
        return _leak(x, self.amount)


def _leak(x, amount: float):
    return x * amount


class Gray(nn.Module):
    def forward(self, image):
        assert image.size(1) == 3
        return image.mean(1)


class Dense(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.linear = nn.Linear(dim, dim)

    def forward(self, x):
        return self.linear(x)


class _Spread(nn.Module):
    def forward(self, *inputs):
        return inputs[0]


class Pool(nn.Module):
    def __init__(self, pool_type: str = "avg"):
        super().__init__()
        self.pool = _Spread() if pool_type == "avgmax" else nn.AdaptiveAvgPool2d(1)

    def forward(self, x):
        return self.pool(x)


class Jitter(nn.Module):
    @torch.jit.unused
    def _shake(self, x: Tensor) -> Tensor:
        return x + 1

    def forward(self, x):
        return self._shake(x) if self.training else x


class Needy(nn.Module):
    def __init__(self, backbone: nn.Module):
        super().__init__()
        self.backbone = backbone

    def forward(self, x):
        return self.backbone.encode(x)


@dataclasses.dataclass
class Settings:
    experts: int


class Router(nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.linear = nn.Linear(5, settings.experts)

    def forward(self, x, side: str):
        assert side[0] == "l"
        return self.linear(x)
