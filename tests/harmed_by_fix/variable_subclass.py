import torch
from torch import nn
from torch.autograd import Variable

X = torch.linspace(-1, 2, 12).view(3, 4)


class Net(nn.Module):
    def __init__(self):
        super().__init__()

    def forward(self, x):
        h = Variable(x.float())
        return h * 2


def build():
    return Net()


def inputs():
    return (X,)


# lint isn't shown what follows.
class Image(torch.Tensor):
    pass


def other_use():
    return type(Net()(X.as_subclass(Image))).__name__
