"""Tensors that are made from Python's values: `torch.tensor`, and the old constructors."""

from collections.abc import Sequence
from typing import Any

import torch

from scriptref.save.specialiser.lists import OpenList, type_name
from scriptref.save.specialiser.operators import any_varies, aten, examples_in, record
from scriptref.save.specialiser.symbols import as_float
from scriptref.save.specialiser.tensors import Tensors, Tracked, memory, unrecorded


def fresh(tensors: Tensors, made: torch.Tensor) -> torch.Tensor:
    """A tensor that Python has just made from constants. The code may write to it, so the file copies it."""
    with unrecorded():
        statement = tensors.tape.assign(f"_aten.clone({tensors.holdings.of_constant(made)})")
        if any(0 <= made.data_ptr() - each.ctypes.data < each.nbytes for each in tensors.arrays):
            tensors.outliving.add(memory(made))
    tracked = Tracked(made, statement.target, False, made_of=frozenset({memory(made)}))
    tensors.may_fold(statement, tracked)
    return tensors.track(tracked)


def tensor_of(tensors: Tensors, data: Any, dtype: Any = None, device: Any = None, **_: object) -> Any:
    """`torch.tensor`."""
    if isinstance(data, torch.Tensor):
        return converted(tensors, aten(tensors, "clone", aten(tensors, "detach", data)), dtype, device)
    if dtype is None and type_name(data) in ("List[int]", "List[bool]"):
        # Python makes floats of an empty list.
        with unrecorded():
            of_items = torch.tensor(data.sample).dtype
        dtype = of_items if data else torch.get_default_dtype()
    with unrecorded():
        made = torch.tensor(examples_in(data), dtype=dtype)
    if not any_varies(data, tensors):
        return converted(tensors, fresh(tensors, made), None, device)
    return converted(tensors, _stacked(tensors, data, made.dtype), None, device)


def converted(tensors: Tensors, tensor: torch.Tensor, dtype: Any, device: Any) -> Any:
    tensor = tensor if dtype is None else aten(tensors, "to", tensor, dtype)
    return tensor if device is None else record(tensors, "aten::to", torch.Tensor.to, (tensor, device), {})


def _stacked(tensors: Tensors, data: Any, dtype: torch.dtype) -> Any:
    if isinstance(data, OpenList):
        if type_name(data) != "List[Tensor]":
            return record(tensors, "aten::tensor", torch.tensor, (data,), {"dtype": dtype})
        return aten(tensors, "to", aten(tensors, "view", aten(tensors, "stack", data), [-1]), dtype)
    if isinstance(data, list | tuple):
        return aten(tensors, "stack", [_stacked(tensors, each, dtype) for each in data])
    if isinstance(data, torch.Tensor):
        return aten(tensors, "to", aten(tensors, "reshape", data, []), dtype)
    return aten(tensors, "scalar_tensor", as_float(data) if dtype.is_floating_point else data, dtype=dtype)


def by_old_constructor(
    tensors: Tensors, arguments: Sequence[Any], dtype: torch.dtype, device: Any = None
) -> Any:
    """`torch.FloatTensor(...)` and `x.new(...)` take sizes, or else values."""
    match arguments:
        case [torch.Size() as sizes]:
            pass
        case [torch.Tensor() as tensor] if tensor.dtype == dtype:
            return aten(tensors, "alias", tensor)
        case [data] if type_name(data) not in ("int", "Tensor"):
            return tensor_of(tensors, data, dtype, device)
        case _:
            sizes = torch.Size(
                [tensors.number(each, int) if isinstance(each, torch.Tensor) else each for each in arguments]
                or [0]
            )
    return aten(tensors, "empty", list(sizes), dtype=dtype, device=device)
