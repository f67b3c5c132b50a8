import inspect

import pytest
import torch
import torch.nn.functional as F

from scriptref.introspect.source_lines import source_lines


@pytest.mark.parametrize(
    "value",
    [
        F.interpolate,
        F.max_pool2d,
        torch.nn.LSTM,
        torch.nn.Linear(1, 1).forward,
        torch.no_grad,
        torch.Tensor.__rsub__,
        lambda: 0,
    ],
)
def test_the_source_is_what_python_finds(value):
    assert source_lines(value) == inspect.getsourcelines(value)


def test_a_builtin_has_no_source():
    with pytest.raises(TypeError):
        source_lines(len)
