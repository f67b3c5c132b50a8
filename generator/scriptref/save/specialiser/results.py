"""A Python value as an expression and a type of TorchScript's."""

import dataclasses
import enum
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import torch

from scriptref.save.specialiser.holdings import Holding
from scriptref.save.specialiser.lists import OpenList, code_of, type_name
from scriptref.save.specialiser.program import string_literal
from scriptref.save.specialiser.tensors import Tensors

_RETURN_TENSORS = "Return tensors, numbers, tuples, lists or dicts, from a wrapper if need be."


def spelled(value: Any, tensors: Tensors) -> tuple[str, str]:
    """A dataclass becomes a dict. A container of several types holds `Any`."""
    if isinstance(value, enum.Enum):
        value = value.value
    if found := type_name(value):
        if isinstance(value, torch.Tensor):
            tensors.may_escape(value)
        return code_of(value, tensors), found
    if value is None:
        return "None", "None"
    if isinstance(value, str):
        return string_literal(value), "str"
    if isinstance(value, Mapping):
        return _dict(value, tensors)
    if isinstance(value, SimpleNamespace) or dataclasses.is_dataclass(value):
        names = (
            vars(value)
            if isinstance(value, SimpleNamespace)
            else [each.name for each in dataclasses.fields(value)]
        )
        return _dict({name: getattr(value, name) for name in names}, tensors)
    if not isinstance(value, list | tuple) or isinstance(value, OpenList):
        is_distribution = isinstance(value, torch.distributions.Distribution)
        fix = (
            "Return its parameters or a sample, from a wrapper if need be."
            if is_distribution
            else _RETURN_TENSORS
        )
        raise tensors.tape.refusal(f"TorchScript has no type for a {type(value).__name__}", fix)
    codes, types = zip(*(spelled(each, tensors) for each in value), strict=True) if value else ((), ())
    items = "".join(f"{each}, " for each in codes)
    if isinstance(value, list | torch.Size):
        kind = f"List[{_common(types)}]"
        return f"torch.jit.annotate({kind}, [{items}])", kind
    if fields := getattr(value, "_fields", None):
        mark = tensors.holdings.of_state(
            (type(value), types), Holding((type(value).__name__, fields, types), "NamedTuple")
        )
        return f"{mark}({items})", mark
    return f"({items})", f"Tuple[{', '.join(types) or '()'}]"


def keys_of(code: str, value: Mapping[Any, Any], tensors: Tensors) -> tuple[str, dict[Any, str]]:
    """The test that the dict in `code` has these keys in this order, and the code of each item."""
    keys = {key: spelled(key, tensors)[0] for key in value}
    test = f"{code}.keys() == [{', '.join(keys.values())}]" if keys else f"_aten.len({code}) == 0"
    return test, {key: f"{code}[{text}]" for key, text in keys.items()}


def _dict(value: Mapping[Any, Any], tensors: Tensors) -> tuple[str, str]:
    pairs = [(spelled(key, tensors), spelled(item, tensors)) for key, item in value.items()]
    keys = {kind for (_, kind), _ in pairs} or {"str"}
    if keys not in ({"str"}, {"int"}):
        raise tensors.tape.refusal("the keys of a dict must be all strings or all ints", _RETURN_TENSORS)
    kind = f"Dict[{keys.pop()}, {_common(tuple(kind for _, (_, kind) in pairs))}]"
    items = ", ".join(f"{key}: {item}" for (key, _), (item, _) in pairs)
    return f"torch.jit.annotate({kind}, {{{items}}})", kind


def _common(types: tuple[str, ...]) -> str:
    kinds = set(types) - {"None"} or {"Tensor"}
    if len(kinds) > 1:
        return "Any"
    return f"Optional[{kinds.pop()}]" if "None" in types else kinds.pop()
