"""The TorchScript type of a Python value, and whether two results are the same."""

import dataclasses
import enum
import numbers
from collections.abc import Iterable, Iterator, Mapping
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
_TOLERANCES = {torch.float64: 1e-11, torch.complex128: 1e-11, torch.float16: 2e-3, torch.bfloat16: 2e-2}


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
    return not empty and found not in (FOREIGN, MODULE) and all(map(is_writable, found.inner))


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def frozen(value: Any) -> Any:
    """A result as plain data that later runs can't change."""
    if isinstance(value, torch.Tensor):
        return value.detach().clone()
    if isinstance(value, Mapping):
        return {key: frozen(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [frozen(item) for item in value]
    if isinstance(value, enum.Enum):
        return value.value
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return value.tolist()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: frozen(getattr(value, each.name)) for each in dataclasses.fields(value)}
    return value


def difference(python: Any, other: Any) -> str | None:
    """How a frozen result differs from Python's, as the rest of a sentence about it."""
    if isinstance(python, torch.Tensor) and isinstance(other, torch.Tensor):
        return _tensor_difference(python, other)
    if isinstance(python, dict) and isinstance(other, dict) and python.keys() == other.keys():
        return difference(list(python.values()), [other[key] for key in python])
    if isinstance(python, list) and isinstance(other, list):
        if len(python) != len(other):
            return f"has {len(other)} items where Python's has {len(python)}"
        return next(filter(None, map(difference, python, other)), None)
    if isinstance(python, torch.dtype | torch.layout) and isinstance(other, int):
        return None
    if isinstance(python, float) and isinstance(other, float | int):
        same = not _tensor_difference(*torch.tensor([python, other], dtype=torch.float64))
    elif isinstance(python, torch.Tensor) or isinstance(other, torch.Tensor):
        same = False
    elif hasattr(python, "__dict__") and not any(
        "__eq__" in vars(each) for each in type(python).__mro__[:-1]
    ):
        return difference(
            frozen(vars(python)), frozen({key: getattr(other, key, None) for key in vars(python)})
        )
    else:
        same = bool(python == other)
    return None if same else f"is {_shown(other)} where Python's is {_shown(python)}"


def _shown(value: object) -> str:
    return "a tensor" if isinstance(value, torch.Tensor) else repr(value)[:60]


def _tensor_difference(python: torch.Tensor, other: torch.Tensor) -> str | None:
    if python.is_nested or other.is_nested:
        return difference(list(python.unbind()), list(other.unbind()))
    if python.shape != other.shape:
        return f"has the shape {list(other.shape)} where Python's has {list(python.shape)}"
    if python.dtype != other.dtype:
        return f"is {other.dtype} where Python's is {python.dtype}"
    python, other = (each.dequantize() if each.is_quantized else each.to_dense() for each in (python, other))
    if python.is_meta or python.equal(other):
        return None
    if python.is_floating_point() or python.is_complex():
        tolerance = _TOLERANCES.get(python.dtype, 1e-5)
        typical = float(python.abs().nan_to_num(0.0, 0.0).double().mean())
        if other.allclose(python, rtol=tolerance, atol=tolerance * typical, equal_nan=True):
            return None
    gap = (python.to(torch.complex128) - other.to(torch.complex128)).abs().max()
    return f"differs from Python's by up to {float(gap):.3g}"
