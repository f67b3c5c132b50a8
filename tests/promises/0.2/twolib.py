import torch


def as_mask(x):
    return x.bool()


def hidden(x):
    return x


class Scale(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width))

    def forward(self, x):
        return (x * self.weight).relu()


class Masked(torch.nn.Module):
    def forward(self, x, dim=-1):
        return as_mask(x).sum(dim)
