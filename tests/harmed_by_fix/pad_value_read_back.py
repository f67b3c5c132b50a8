import torch
from torch import nn


class Net(nn.Module):
    def pad_vector(self):
        return self.emb.weight[self.pad.value]

    def __init__(self, pad_id=0):
        super().__init__()
        self.pad = nn.ConstantPad1d((0, 1), pad_id)
        self.emb = nn.Embedding(5, 2)

    def forward(self, x):
        return self.emb(self.pad(x))


def build():
    return Net()


def inputs():
    return (torch.tensor([[1, 2]]),)


def other_use():
    return build().pad_vector()
