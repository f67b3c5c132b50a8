"""The TorchScript type of a Python value."""

import enum
import numbers
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import torch

from scriptref.script.types import Type

TENSOR, INT, FLOAT, BOOL, NONE = (Type(name) for name in ("Tensor", "int", "float", "bool", "None"))
MODULE = Type("Module")
FOREIGN = Type("object")
"""Of a value that TorchScript has no type for."""

_SIMPLE = (
    (torch.Tensor, TENSOR),
    (bool, BOOL),
    (type(None), NONE),
    (enum.Enum, FOREIGN),
    (numbers.Integral, INT),
    (numbers.Real, FLOAT),
    (str, Type("str")),
    (torch.Size, Type("List", (INT,))),
    (torch.device, Type("torch.device")),
    (torch.dtype, Type("torch.dtype")),
    (torch.nn.Module, MODULE),
)
_ITEMS_READ = 32
_DEPTH_READ = 5


def type_of(value: Any, depth: int = _DEPTH_READ) -> Type:
    """An empty list or dict gets a type with nothing inside."""

    def common(items: Iterable[object]) -> Type:
        return join(type_of(item, depth - 1) for item in islice(items, _ITEMS_READ))

    cls = type(value)
    if simple := next((found for base, found in _SIMPLE if issubclass(cls, base)), None):
        return simple
    if not depth:
        return FOREIGN
    if issubclass(cls, list):
        return Type("List", (common(value),) if value else ())
    if issubclass(cls, dict):
        return Type("Dict", (common(value), common(value.values())) if value else ())
    if issubclass(cls, tuple) and not hasattr(cls, "_fields"):
        return Type("Tuple", tuple(type_of(item, depth - 1) for item in value))
    return FOREIGN


def join(types: Iterable[Type]) -> Type:
    """The one type that holds values of them all, or FOREIGN."""
    given = set(types)
    kinds = {each.required for each in given} - {NONE}
    if not kinds:
        return NONE if given else FOREIGN
    if kinds != given:
        return FOREIGN if (inner := join(kinds)) == FOREIGN else Type("Optional", (inner,))
    if len(kinds) == 1:
        return kinds.pop()
    if kinds == {INT, FLOAT}:
        return FLOAT
    names, filled = {each.name for each in kinds}, [each.inner for each in kinds if each.inner]
    if len(names) == 1 and len(set(map(len, filled))) == 1:
        return Type(names.pop(), tuple(map(join, zip(*filled, strict=True))))
    if names <= {"List", "Tuple"}:
        return Type("List", (join(item for inner in filled for item in inner),))
    return FOREIGN


def is_writable(found: Type) -> bool:
    """Whether an annotation can say this type."""
    empty = found.name in ("List", "Dict", "Tuple") and not found.inner
    holds_nothing = found.name in ("List", "Dict") and NONE in found.inner
    return (
        not (empty or holds_nothing) and found not in (FOREIGN, MODULE) and all(map(is_writable, found.inner))
    )


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)
