import importlib.util
import inspect
import itertools
import sys
import textwrap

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
def test_every_definition_of_a_module_has_the_same_lines(module):
    own = [each for each in vars(module).values() if getattr(each, "__module__", "") == module.__name__]
    own += [method for each in own if inspect.isclass(each) for method in vars(each).values()]
    for value in filter(lambda each: inspect.isfunction(each) and inspect.getsourcefile(each), own):
        assert source_lines(value) == inspect.getsourcelines(value)


DECORATORS = [
    "",
    "@keep()\n",
    "@keep()\n\n",
    '@keep("""\ndef g(x):\n    pass\n\nclass C:\n""")\n',
    "@keep(\n1\n)\n",
]
DEFINITIONS = [
    "def f(x):\n    return x\n",
    "def f(x): return x\n",
    "def\tf(x):\n    return x\n",
    "def f(x):\n    return (x\n@ x)\n",
    'def f(x):\n    # """\n    return """\ndef g():\n"""\n',
    'def f(x):\n    return """\n# text"""\n',
    "def f(x):\n    return 'a\\\ndef b'\n",
    "class f:\n    x = 1\n",
]
ENDINGS = ["", "    # type: (int) -> int\n", "\n# next\n", "\n    # one\n# two\n        # three\n\n"]


@pytest.mark.parametrize("definition", DEFINITIONS)
def test_a_users_layout_gives_the_same_lines(definition, tmp_path, monkeypatch):
    cases = itertools.product(DECORATORS, ENDINGS, ["", "def after():\n    pass\n"], [False, True])
    for number, (decorator, ending, after, nested) in enumerate(cases):
        text = decorator + definition + ending + after
        text = f"class Outer:\n{textwrap.indent(text, '    ')}f = Outer.f\n" if nested else text
        (file := tmp_path / f"layout{number}.py").write_text(f"keep = lambda *_: lambda f: f\n\n{text}")
        spec = importlib.util.spec_from_file_location(file.stem, file)
        monkeypatch.setitem(sys.modules, file.stem, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        assert source_lines(module.f) == inspect.getsourcelines(module.f), text
