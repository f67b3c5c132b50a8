"""The quick reading of a graph's operators gives what a walk of it does."""

import pytest

from scriptref.backend import compat
from scriptref.probe.compiler import Compiler

PYTHON_ONLY = "@torch.jit.ignore\ndef g(x):\n    return x\n"
NESTED = "def f(x):\n    for _ in x:\n        if x.dim() > 1:\n            x = x.tanh()\n    return x"


@pytest.mark.parametrize(
    ("source", "present", "absent"),
    [
        (NESTED, "aten::tanh", "prim::PythonOp"),
        ("def f(x):\n    return x.neg(), 'y = aten::relu(x)'", "aten::neg", "aten::relu"),
        (f"{PYTHON_ONLY}def f(x):\n    return g(x)", "prim::PythonOp", "prim::CallFunction"),
        pytest.param(
            "def f(x):\n    return torch.jit.wait(torch.jit.fork(torch.neg, x))",
            "prim::fork",
            "prim::fork_0",
            marks=pytest.mark.pinned,
        ),
    ],
)
def test_the_printed_graph_and_the_walk_agree(source, present, absent):
    graph = compat.script(Compiler().load(source).f).inlined_graph
    kinds = compat.graph_kinds(graph)
    assert kinds == compat.node_kinds(graph)
    assert present in kinds and absent not in kinds
