"""Have a file raise where TorchScript's numbers would part from Python's, as an int does past 64 bits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from scriptref.backend import compat
from scriptref.models.inspector import internals
from scriptref.models.inspector.program import walk
from scriptref.save.drafts import at
from scriptref.save.magnitudes import Magnitudes
from scriptref.save.runtime.records import Alteration
from scriptref.save.runtime.replacing import Origin, origin_of
from scriptref.save.specialiser.program import FileGuard, SourceLine, string_literal

_C: Any = torch._C
_FITS = "takes only inputs for which its ints fit in 64 bits"
_OF_INTS = ("int", "int")


@dataclass(frozen=True, slots=True)
class _Hazard:
    """The operands are `a` and `b`, and `result` is the file's. It is Python's if `test` holds.

    With no `test`, the operator raises by itself. There is no hazard if the result, or else the `operand` at
    this place, is known to be below `bound`.
    """

    test: str
    message: str = _FITS
    bound: float = 2.0**63
    operand: int | None = None


def _unwrapped(in_floats: str) -> _Hazard:
    """A result that has wrapped around is off by a multiple of 2**64."""
    return _Hazard(f"abs(float(result) - ({in_floats})) < {2.0**62}")


_HAZARDS: dict[tuple[str, tuple[str, ...]], _Hazard] = {
    ("aten::add", _OF_INTS): _unwrapped("float(a) + float(b)"),
    ("aten::sub", _OF_INTS): _unwrapped("float(a) - float(b)"),
    ("aten::mul", _OF_INTS): _unwrapped("float(a) * float(b)"),
    ("aten::__lshift__", _OF_INTS): _unwrapped("float(a) * 2.0 ** float(b)"),
    ("aten::neg", ("int",)): _unwrapped("-float(a)"),
    ("prim::abs", ("int",)): _unwrapped("abs(float(a))"),
    ("aten::Int", ("float",)): _unwrapped("a"),
    **dict.fromkeys([("aten::floor", ("float",)), ("aten::ceil", ("float",))], _Hazard("")),
    ("aten::__rshift__", _OF_INTS): _Hazard(
        "b < 64", "takes only inputs for which an int is shifted by less than 64", 64, 1
    ),
    ("aten::pow", _OF_INTS): _Hazard(
        f"abs(result) <= {2.0**53} or abs(a) == 2",
        "takes only inputs for which a power of ints fits in 53 bits",
        2.0**53,
    ),
    **{
        ("aten::pow", (base, "float")): _Hazard(
            "not (a < 0 and torch.isnan(result))",
            "takes only inputs for which a power of numbers is real",
            operand=0,
        )
        for base in ("int", "float")
    },
}
_KINDS = {kind for kind, _ in _HAZARDS}

Placing = Callable[[Origin], SourceLine | None]
"""The model's line for a place in the compiled code. None for code that is not to be guarded."""


def guard_numbers(scripted: Any, place: Placing, inlines: bool) -> dict[str, Alteration]:
    """The limit for each error that it can now raise. One limit stands for all that have its message.

    If it `inlines`, the code that its methods call is guarded too, and becomes part of them.
    """
    graphs = graphs_of(scripted)
    if inlines:
        if not any(_hazards(scripted, [internals.inlined_copy(each) for each in graphs], place)):
            return {}
        for each in graphs:
            _C._jit_pass_inline(each)
    limits: dict[str, Alteration] = {}
    errors: dict[str, Alteration] = {}
    for graph, node, guard in list(_hazards(scripted, graphs, place)):
        if guard.test:
            _insert(graph, node, guard)
        limit = at(f"It {guard.message}.", guard.line.file, guard.line.number)
        errors[guard.error] = limits.setdefault(guard.message, limit)
    return errors


def graphs_of(scripted: Any) -> list[Any]:
    """Those of a function, or of a module's methods and hooks."""
    if not isinstance(scripted, torch.nn.Module):
        return [scripted.graph]
    return list(compat.method_graphs(scripted._c))


def _hazards(scripted: Any, graphs: list[Any], place: Placing) -> Iterator[tuple[Any, Any, FileGuard]]:
    graphs = [each for graph in graphs for each in _with_forks(graph)]
    found = [
        (graph, node, hazard)
        for graph in graphs
        for node, kind, _ in walk(graph)
        if kind in _KINDS and (hazard := _HAZARDS.get((kind, _types(node.inputs()))))
    ]
    if not found:
        return
    magnitudes = Magnitudes(scripted, graphs)
    for graph, node, hazard in found:
        value = node.output() if hazard.operand is None else node.inputsAt(hazard.operand)
        if magnitudes[value].settled.bound >= hazard.bound and (line := place(origin_of(node))):
            yield graph, node, FileGuard(hazard.test, "decision", hazard.message, line)


def _with_forks(graph: Any) -> Iterator[Any]:
    yield graph
    for node in (node for kind in compat.FORKS for node in graph.findAllNodes(kind)):
        _C._jit_pass_inline(inner := node.g("Subgraph"))
        yield from _with_forks(inner)


def _types(values: Any) -> tuple[str, ...]:
    return tuple(str(each.type()) for each in values)


def _insert(graph: Any, node: Any, guard: FileGuard) -> None:
    values = [node.output(), *node.inputs()]
    check = _check(guard.test, guard.error, _types(values)).copy()
    for each, _, _ in walk(check):
        each.copyMetadata(node)
    (anchor := graph.create("prim::Constant", 0)).insertAfter(node)
    graph.setInsertPoint(anchor)
    graph.insertGraph(check, values)
    graph.setInsertPoint(graph.return_node())
    anchor.destroy()


@cache
def _check(test: str, error: str, types: tuple[str, ...]) -> Any:
    parameters = ", ".join(map("{}: {}".format, ("result", "a", "b"), types))
    source = f"def f({parameters}):\n if not ({test}):\n  raise Exception({string_literal(error)})\n"
    return compat.define(source, compat.resolver({"Exception": Exception, "torch": torch})).graph
