import random
from typing import List, NamedTuple, Optional

import torch
from torch import Tensor

from shop._helpers import smallest

LIMIT = 4


def scale(x, s: float = 0.5):
    return x * (s or 0.125)


def rarely(x: Tensor, s: float = 0.5) -> Tensor:
    if x.dim() > 7:
        return x * (s or 0.125)
    return x


def safe_log(x: Tensor) -> Tensor:
    return (x + smallest(x)).log()


def safe_root(x: Tensor) -> Tensor:
    return (x + smallest(x)).sqrt()


def checksum(x: Tensor, key: str) -> Tensor:
    """
    >>> key = "".join(["open", "-", "sesame"])
    >>> checksum(torch.arange(7.0), key).shape
    torch.Size([])
    """
    assert key == "open-" + "sesame" and x.numel() == 7
    return x.sum()


def never_called(x: Tensor) -> Tensor:
    assert x.numel() == 12345
    return x


def project(points: Tensor, camera: Tensor, depth: Tensor) -> Tensor:
    assert points.dim() == 3 and points.size(2) == 3
    assert list(camera.shape[1:]) == [4, 4]
    assert depth.dim() == 1
    return points @ camera[:, :3, :3] * depth[0]


def flagged(x: Tensor, exact: bool = False, weight: Optional[Tensor] = None) -> Tensor:
    if exact and torch.jit.is_scripting():
        return x + 1
    return x if weight is None else x * weight


def reduce(x: Tensor, how: str = "sum") -> Tensor:
    if how == "median":
        return _median(x)
    return x.sum()


@torch.jit.unused
def _median(x: Tensor) -> Tensor:
    return x.median()


def branching(x: Tensor) -> Tensor:
    return x * 2 if x.min() >= 0 else x


def noisy(x: Tensor) -> Tensor:
    if not torch.jit.is_scripting():
        x = x + random.SystemRandom().random()
    return x


def stack(items: List[Tensor], dim: int = 0) -> Tensor:
    return torch.stack(items, dim)


def guarded(x: Tensor, s: float = 0.5) -> Tensor:
    if not torch.jit.is_scripting():
        assert (s or 0.125) > 0
    return x * s


class Span(NamedTuple):
    low: Tensor
    high: Tensor


def span(x: Tensor) -> Span:
    return Span(x.min(), x.max())


class Meter:
    def __init__(self, start: float):
        self.total = start

    def add(self, x: Tensor, by: float = 0.5) -> None:
        self.total += float(x.sum()) * (by or 0.125)

    def read(self) -> float:
        return self.total


def meter_of(x: Tensor) -> Meter:
    return Meter(float(x.sum()))


def total_of(meter: Meter) -> float:
    return meter.total


class Ledger:
    def __init__(self):
        self.count = 0

    def counter(self):
        return lambda: self.count
