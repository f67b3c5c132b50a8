import ast
import inspect

import pytest
import torch
import torch.nn.functional as F

from scriptref.probe.source_lines import source_lines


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


@pytest.mark.parametrize(
    "module",
    [
        F,
        torch.nn.modules.rnn,
        torch.nn.init,
        torch.functional,
        torch.signal.windows.windows,
        torch.jit._script,
    ],
)
def test_every_definition_of_a_module_parses_to_the_same_code(module):
    def code(lines):
        return ast.dump(ast.parse("if 1:\n" * lines[0][0].isspace() + "".join(lines)))

    own = [each for each in vars(module).values() if getattr(each, "__module__", "") == module.__name__]
    own += [method for each in own if inspect.isclass(each) for method in vars(each).values()]
    for value in filter(lambda each: inspect.isfunction(each) and inspect.getsourcefile(each), own):
        (ours, line), (theirs, expected) = source_lines(value), inspect.getsourcelines(value)
        assert (code(ours), line) == (code(theirs), expected)
