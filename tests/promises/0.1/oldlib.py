import torch


def halve(x: torch.Tensor) -> torch.Tensor:
    return x / 2


def rounded(a: float):
    return round(a)


def as_mask(x):
    return x.bool()


class Scale(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width))

    def forward(self, x):
        return (x * self.weight).relu()


class Router(torch.nn.Module):
    def forward(self, *inputs):
        return inputs[0]
