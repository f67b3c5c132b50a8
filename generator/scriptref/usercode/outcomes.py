"""What a series of calls did, as plain data, and where two such series part."""

import enum
import random
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from types import FunctionType, MethodType, ModuleType
from typing import Any, Literal

import torch
from torch import nn

from scriptref.backend.comparing import Mismatch, compare
from scriptref.usercode.calls import ModelCall, seed
from scriptref.usercode.subjects import UserModel
from scriptref.usercode.value_types import tensors_in

_OF_EVERY_MODULE = frozenset(vars(nn.Module()))
_DEPTH = 8
_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, torch.dtype, torch.device, torch.layout)
_SKETCH = 2048
"""A large tensor is kept as this many sums of its elements, so that no model is held several times over."""
_WHOLE_PARAMETER, _WHOLE_TENSOR = 2**14, 2**22


@dataclass(frozen=True, slots=True)
class CallOutcome:
    """The result of a call, and its arguments and the model's state afterwards. It `changed` some of that."""

    result: Any = None
    arguments: Mapping[int | str, Any] | None = None
    state: Mapping[str, Any] | None = None
    changed: frozenset[str] = frozenset()
    error: BaseException | None = None
    drew: bool = False
    """Whether it took a random number from Python's or NumPy's generator."""


@dataclass(frozen=True, slots=True)
class Parting:
    """Where a series differs from Python's. `name` is a path in the state, or an argument's place or name."""

    call: ModelCall
    part: Literal["result", "argument", "state"]
    mismatch: Mismatch | None
    name: int | str = ""
    error: BaseException | None = None


def outcomes(subject: UserModel, model: Any, calls: Iterable[ModelCall], what: str) -> Iterator[CallOutcome]:
    """Make each call in turn on `model`, which is the subject's own or one that was made from it."""
    before = state_of(subject, model)
    for call in calls:
        call = call.copy()
        try:
            with subject.step(what):
                seed(call.seed)
                generators = _generators()
                result = call.make(model)
        except (Exception, SystemExit) as error:
            yield CallOutcome(error=error)
            continue
        state = state_of(subject, model)
        changed = {key for key in state if key not in before or differs(before[key], state[key])}
        arguments: dict[Any, Any] = dict(enumerate(call.arguments)) | dict(call.keywords)
        yield CallOutcome(
            frozen(result), frozen(arguments), state, frozenset(changed), drew=generators != _generators()
        )
        before = state


def _generators() -> object:
    numpy = sys.modules.get("numpy.random")
    return random.getstate(), numpy and numpy.get_state()[2]


def state_of(subject: UserModel, model: Any) -> dict[str, Any]:
    """The parameters, buffers and attributes of the subject's modules, as far as `model` has them."""
    state = {}
    for path, module in subject.model.named_modules() if subject.modules else ():
        names = [*module._parameters, *module._buffers, *vars(module)]
        for name in (each for each in names if each not in _OF_EVERY_MODULE and not each.startswith("__")):
            with suppress(AttributeError, RuntimeError):
                key = f"{path}.{name}".lstrip(".")
                state[key] = frozen(reduce(getattr, key.split("."), model), depth=3)
    return state


def first_parting(
    calls: Sequence[ModelCall], expected: Iterable[CallOutcome], got: Iterable[CallOutcome]
) -> Parting | None:
    """Calls that Python raised on are passed over."""
    for call, python, other in zip(calls, expected, got, strict=True):
        if python.error:
            continue
        if other.error:
            return Parting(call, "result", None, error=other.error)
        if mismatch := differs(python.result, other.result):
            return Parting(call, "result", mismatch)
        for place, value in (python.arguments or {}).items():
            if mismatch := differs(value, (other.arguments or {})[place]):
                return Parting(call, "argument", mismatch, place)
        first, second = python.state or {}, other.state or {}
        for key in sorted((python.changed | other.changed) & first.keys() & second.keys()):
            if mismatch := differs(first[key], second[key]):
                return Parting(call, "state", mismatch, key)
    return None


def differs(python: Any, other: Any, rounds_otherwise: bool = False) -> Mismatch | None:
    """Of two frozen values. TorchScript may give a list for a tuple or a float for an int, but no tensor.

    One that `rounds_otherwise` was computed by other operators, and more rounding is forgiven.
    """
    if mismatch := compare(python, other, ignoring={"type"}, differentiated=rounds_otherwise):
        return mismatch
    is_alike = len(list(tensors_in(python))) == len(list(tensors_in(other)))
    return None if is_alike else Mismatch("value", python, other)


def frozen(value: Any, depth: int = _DEPTH) -> Any:
    """A value as plain data that later runs can't change, and that another process can read."""
    if isinstance(value, torch.Tensor):
        return _frozen_tensor(value)
    if isinstance(value, enum.Enum):
        return frozen(value.value)
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return value.tolist() if value.size <= _WHOLE_PARAMETER else hash(value.tobytes())
    if type(value) in _ATOMS:
        return value
    if not depth or isinstance(value, nn.Module | type | FunctionType | MethodType | ModuleType):
        return None
    if isinstance(value, Mapping):
        return {_key(key): frozen(value[key], depth - 1) for key in sorted(value, key=repr)}
    if isinstance(value, list | tuple):
        items = [frozen(item, depth - 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, set | frozenset):
        return sorted(map(_key, value), key=repr)
    if isinstance(value, torch.ScriptObject):
        return {}
    names = [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ())]
    return {name: frozen(getattr(value, name, None), depth - 1) for name in sorted(names)}


def _key(key: object) -> object:
    return key if type(key) in _ATOMS else repr(key)


def _frozen_tensor(tensor: torch.Tensor) -> Any:
    if nn.parameter.is_lazy(tensor):
        return None
    limit = _WHOLE_PARAMETER if tensor.is_leaf and tensor.requires_grad else _WHOLE_TENSOR
    plain = tensor.detach()
    return sketched(plain if type(plain) is torch.Tensor else plain.as_subclass(torch.Tensor), limit)


def sketched(tensor: torch.Tensor, limit: int = _WHOLE_PARAMETER) -> Any:
    """A copy of a tensor. Of one with more than `limit` elements, only the shape, sums and samples."""
    is_plain = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
    if not is_plain or tensor.numel() <= limit:
        return tensor.clone()
    flat, length = tensor.flatten(), tensor.numel() // _SKETCH
    rows = flat[: length * _SKETCH].view(_SKETCH, length)
    return [list(tensor.shape), rows.sum(1), rows[:, 0].clone(), flat[length * _SKETCH :].clone()]
