"""A small library for the example."""

from typing import List

import torch
from torch import Tensor, nn

from acme import _operators as _operators

__all__ = ["Gate", "RunningMean", "largest", "normalize", "soften", "tiniest"]


def normalize(input: Tensor, eps: float = 1e-6) -> Tensor:
    return input / (input.abs().sum() + eps)


def soften(input: Tensor, limit: float = 1.0) -> Tensor:
    return torch.ops.acme.soft_clip(input, limit)


def largest(input: Tensor, indices: List[int]) -> Tensor:
    return input[torch.tensor(indices)].max()


def tiniest(input: Tensor) -> Tensor:
    return torch.full_like(input, torch.finfo(torch.float32).tiny)


class RunningMean:
    """A TorchScript class: the compiler scripts it when scripted code uses it."""

    def __init__(self, decay: float):
        self.decay = decay
        self.value = torch.zeros(1)

    def update(self, input: Tensor) -> Tensor:
        self.value = self.decay * self.value + (1 - self.decay) * input.mean()
        return self.value


class Gate(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        return input * torch.sigmoid(input)
