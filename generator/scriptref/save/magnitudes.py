"""How large each of Python's numbers in a compiled model can get, as far as its code shows.

A count, which is a size, a length or the number of a round or a call, is taken to be below 2**31. So is a
product of sizes in different dimensions, since that counts a tensor's elements.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from torch import nn

from scriptref.backend import passes

_COUNT = 2.0**31
_EVERY_DIMENSION = range(-8, 8)
_LARGEST_LOGARITHM = 1100.0
_OF_NUMBERS = re.compile(r"(int|float|bool|NoneType|List|Tuple|Optional|\W)+")
CHANGING = frozenset(
    f"aten::{each}"
    for each in ("append", "extend", "insert", "pop", "remove", "clear", "update", "setdefault", "_set_item")
)
"""The operators that change a list or a dict."""


@dataclass(frozen=True, slots=True)
class Magnitude:
    """`bound` is on the absolute value, and `sizes` has the power of each dimension's size in it.

    While a variable's growth is worked out, a value that is that `variable` plus something has the bound of
    that something.
    """

    bound: float
    sizes: Counter[object] = field(default_factory=Counter)
    variable: object = None

    @property
    def settled(self) -> "Magnitude":
        return self if self.variable is None else UNBOUNDED

    def __or__(self, other: "Magnitude") -> "Magnitude":
        """Of a value that is one or the other."""
        variables = {self.variable, other.variable} - {None}
        if len(variables) > 1:
            return UNBOUNDED
        return Magnitude(max(self.bound, other.bound), self.sizes | other.sizes, next(iter(variables), None))

    def __add__(self, other: "Magnitude") -> "Magnitude":
        if self.variable is not None and other.variable is not None:
            return UNBOUNDED
        return replace(self | other, bound=self.bound + other.bound)

    def __mul__(self, other: "Magnitude") -> "Magnitude":
        first, second = self.settled, other.settled
        if not (first.bound and second.bound):
            return Magnitude(0)
        powers = [max(each.values(), default=0) for each in (first.sizes, second.sizes)]
        shared = sum(powers) - max((sizes := first.sizes + second.sizes).values(), default=0)
        return Magnitude(first.bound * second.bound / _COUNT**shared if sum(powers) < 8 else math.inf, sizes)


UNBOUNDED = Magnitude(math.inf)


def _count(*dimensions: object) -> Magnitude:
    return Magnitude(_COUNT, Counter(dimensions))


def _of_constant(value: object) -> Magnitude:
    if isinstance(value, list | tuple):
        return _any_of(map(_of_constant, value))
    return Magnitude(abs(value)) if isinstance(value, int | float) and not math.isnan(value) else UNBOUNDED


def _any_of(magnitudes: Iterable[Magnitude]) -> Magnitude:
    return reduce(Magnitude.__or__, magnitudes, Magnitude(0))


def _grown(start: Magnitude, later: Magnitude, variable: object) -> Magnitude:
    """Of a variable that has `later` after one round or call, in which it was `variable`."""
    if later.variable != variable:
        return start | later.settled
    return start + Magnitude(later.bound * _COUNT)


def _power(base: Magnitude, exponent: Any) -> Magnitude:
    """Only a constant `exponent` gives a bound."""
    if not isinstance(exponent, int | float) or not 0 <= exponent <= 8:
        return UNBOUNDED
    return reduce(Magnitude.__mul__, [base] * math.ceil(exponent), Magnitude(1)) | Magnitude(1)


def _named(names: str, rule: Callable[..., Magnitude]) -> dict[str, Callable[..., Magnitude]]:
    return {each if "::" in each else f"aten::{each}": rule for each in names.split()}


_RULES = {
    **_named("add sub", Magnitude.__add__),
    **_named("mul", Magnitude.__mul__),
    **_named("__derive_index", lambda index, start, step: start + index * step),
    **_named("remainder", lambda _, divisor: divisor.settled),
    **_named("neg prim::abs", lambda value: value.settled),
    **_named("ceil floor round sqrt", lambda value, *_: value.settled + Magnitude(1)),
    **_named("log log10 log1p", lambda *_: Magnitude(_LARGEST_LOGARITHM)),
    **_named("dim", lambda _: Magnitude(64)),
    **_named("numel", lambda _: _count(*_EVERY_DIMENSION)),
    **_named("len __range_length", lambda *_: _count(0)),
    **_named("prim::min prim::max prim::ListConstruct prim::TupleConstruct", lambda *each: _any_of(each)),
    **_named(
        "Int Float slice list copy _unwrap_optional prim::unchecked_cast prim::unchecked_unwrap_optional",
        lambda value, *_: value,
    ),
    **_named("prim::Uninitialized", lambda: Magnitude(0)),
}
_TAKING_ITEMS = ("aten::__getitem__", "prim::TupleIndex", "prim::ListUnpack", "prim::TupleUnpack")


class Magnitudes:
    """`graphs` are the methods of `model`, with their calls inlined."""

    def __init__(self, model: Any, graphs: Sequence[Any]) -> None:
        named = model.named_modules(remove_duplicate=False) if isinstance(model, nn.Module) else ()
        self._modules: dict[str | None, Any] = dict(named)
        self._found: dict[Any, Magnitude] = {}
        self._stored: dict[str, Magnitude] = {}
        names = {node.s("name") for each in graphs for node in each.findAllNodes("prim::SetAttr")}
        self._state = {name: Magnitude(0, variable=name) for name in names}
        for node in (node for each in graphs for node in each.findAllNodes("prim::GetAttr")):
            if _is_changed(node.output()):
                self._state[node.s("name")] = UNBOUNDED
        self._run(graphs)
        if self._stored:
            grown = {name: _grown(Magnitude(0), later, name) for name, later in self._stored.items()}
            self._state |= {name: each for name, each in grown.items() if self._state[name].variable}
            self._run(graphs)

    def __getitem__(self, value: Any) -> Magnitude:
        """For a list or a tuple, that of its numbers."""
        return Magnitude(1) if value.type().kind() == "BoolType" else self._found.get(value, UNBOUNDED)

    def _run(self, blocks: Iterable[Any]) -> None:
        for node in (node for block in blocks for node in block.nodes()):
            if (kind := node.kind()) == "prim::Loop":
                self._loop(node)
            elif kind == "prim::If":
                self._run(node.blocks())
                for output, *ways in zip(
                    node.outputs(), *(each.outputs() for each in node.blocks()), strict=True
                ):
                    self._note(output, _any_of(self[each] for each in ways))
            elif kind == "prim::SetAttr":
                name = node.s("name")
                self._stored[name] = self._stored.get(name, Magnitude(0)) | self[node.inputsAt(1)]
            else:
                for output in node.outputs():
                    if _OF_NUMBERS.fullmatch(str(output.type())):
                        self._note(output, self._of(node, output))

    def _note(self, value: Any, magnitude: Magnitude) -> None:
        self._found[value] = UNBOUNDED if _is_changed(value) else magnitude

    def _loop(self, node: Any) -> None:
        (body,) = node.blocks()
        index, *carried = body.inputs()
        self._note(index, _count(index))
        for each in carried:
            self._note(each, Magnitude(0, variable=each))
        self._run([body])
        starts, ends = list(node.inputs())[2:], list(body.outputs())[1:]
        grown = [_grown(self[a], self[b], each) for a, b, each in zip(starts, ends, carried, strict=True)]
        for inner, outer, magnitude in zip(carried, node.outputs(), grown, strict=True):
            self._note(inner, magnitude)
            self._note(outer, magnitude)
        self._run([body])

    def _of(self, node: Any, output: Any) -> Magnitude:
        kind, inputs = node.kind(), list(node.inputs())
        last = inputs[-1].toIValue() if inputs and inputs[-1] in self._found else None
        if kind == "prim::Constant":
            return Magnitude(0) if output.type().kind() == "NoneType" else _of_constant(output.toIValue())
        if kind == "prim::GetAttr":
            owner = self._modules.get(passes.attribute_path(inputs[0]))
            start = UNBOUNDED if owner is None else _of_constant(owner._c.getattr(node.s("name")))
            state = self._state.get(node.s("name"), Magnitude(0))
            return state if state.variable else start + state
        if kind == "aten::size":
            return _count(last if isinstance(last, int) else output)
        if kind in _TAKING_ITEMS and inputs[0].type().kind() in ("ListType", "TupleType"):
            whole, place = self[inputs[0]], output.offset() if last is None or len(inputs) == 1 else last
            is_sizes = len(whole.sizes) > 1 or not any(isinstance(each, int) for each in whole.sizes)
            return replace(whole, sizes=Counter([place])) if whole.bound == _COUNT and is_sizes else whole
        if kind in ("aten::div", "aten::floordiv"):
            least = 1 if inputs[1].type().kind() == "IntType" and not last else abs(last or 0)
            return self[inputs[0]] * Magnitude(1 / least) + Magnitude(1) if least else UNBOUNDED
        if kind == "aten::__and__" and isinstance(last, int) and last >= 0:
            return Magnitude(last)
        if kind == "aten::pow":
            return _power(self[inputs[0]], last)
        return rule(*map(self.__getitem__, inputs)) if (rule := _RULES.get(kind)) else UNBOUNDED


def _is_changed(value: Any) -> bool:
    """Whether it is a list that the code changes in place."""
    return value.type().kind() == "ListType" and any(
        each.offset == 0
        and (each.user.kind() in CHANGING or each.user.kind() in ("aten::add_", "aten::mul_"))
        for each in value.uses()
    )
