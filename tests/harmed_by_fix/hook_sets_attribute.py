from typing import Optional

import torch
from torch import nn


class Net(nn.Module):
    skip: Optional[torch.Tensor]

    def __init__(self):
        super().__init__()
        self.skip = None
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        if self.skip is not None:
            x = self.fc(x)
            x = x + self.skip
        return x


def build():
    return Net()


def inputs():
    return (torch.linspace(-1, 2, 12).view(3, 4),)


# lint isn't shown what follows.
def other_use():
    m = build()
    m.skip = torch.zeros(4)
    m.fc.register_forward_hook(lambda mod, i, o: setattr(m, "skip", i[0]))
    return m(*inputs())
