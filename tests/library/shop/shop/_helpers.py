import torch


def smallest(x):
    return torch.finfo(x.dtype).tiny
