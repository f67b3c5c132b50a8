"""forward serves only training and takes a bare dict. The runtime calls an exported method."""

import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = nn.Linear(4, 2)

    def forward(self, sample: dict):  # fault
        error = self.encode(sample["signal"]) - sample["wanted"]
        return {"loss": error.square().mean(), "name": sample["name"]}

    @torch.jit.export
    def encode(self, signal):
        return self.proj(signal)


def build():
    return Tagger()


def inputs():
    return ({"signal": torch.rand(3, 4), "wanted": torch.rand(3, 2), "name": "a"},)
