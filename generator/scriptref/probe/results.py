"""Describe what a call gave, and tell how a scripted result differs from the eager one."""

import cmath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from scriptref.catalog.records import DifferenceKind
from scriptref.probe.compiler import message_of

MAX_DESCRIPTION = 240
_HELD_AS_INTS = (torch.dtype, torch.layout, torch.memory_format, torch.qscheme)


@dataclass(frozen=True, slots=True)
class Result:
    """What a call returned or raised, and its arguments afterwards."""

    value: object
    error: Exception | None
    arguments: Sequence[object]

    def __str__(self) -> str:
        if self.error:
            return _shortened(f"raises {type(self.error).__name__}: {message_of(self.error)}")
        return described(self.value)


def run(function: Callable[..., object], arguments: Sequence[object]) -> Result:
    torch.default_generator.manual_seed(0)
    try:
        return Result(function(*arguments), None, arguments)
    except Exception as error:
        return Result(None, error, arguments)


def described(value: object) -> str:
    text = re.sub(r" at 0x[0-9a-f]+|, grad_fn=<\w+>", "", repr(value))
    # torch pads a tensor's elements and breaks its lines. In a str, every space counts.
    return _shortened(re.sub(r"(?<=\[) +", "", " ".join(text.split())) if "tensor(" in text else text)


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_DESCRIPTION else f"{text[:MAX_DESCRIPTION]} ..."


def difference(eager: Result, script: Result) -> DifferenceKind | None:
    """How two results differ, leaving aside the rules that hold everywhere, such as the class of an error."""
    if eager.error or script.error:
        return None if eager.error and script.error else "raises" if script.error else "does_not_raise"
    # A list or a dict is copied into TorchScript, so only a tensor can show that it was changed.
    changed = [
        compare(a, b) for a, b in zip(eager.arguments, script.arguments, strict=True) if torch.is_tensor(a)
    ]
    return _worst([compare(eager.value, script.value), *changed])


def compare(eager: Any, script: Any) -> DifferenceKind | None:
    if (isinstance(eager, _HELD_AS_INTS) and type(script) is int) or (
        eager is None and type(script) is tuple and not script
    ):
        return None
    if torch.is_tensor(eager) and torch.is_tensor(script):
        return _compare_tensors(eager, script)
    if isinstance(eager, dict) and isinstance(script, dict):
        return compare(list(eager.items()), list(script.items()))
    if isinstance(script, list | tuple) and hasattr(eager, "__iter__") and not isinstance(eager, str):
        return _compare_sequences(eager, script)
    if type(script) is tuple and not script:
        # An operator that returns nothing, where Python returns something.
        return "different_type"
    same_type = type(eager) is type(script)
    return "wrong_value" if not _equal(eager, script) else None if same_type else "different_type"


def _compare_sequences(eager: Any, script: Sequence[object]) -> DifferenceKind | None:
    items = [] if torch.is_tensor(eager) and not eager.dim() else list(eager)
    if len(items) != len(script):
        return "wrong_value"
    plain = list if isinstance(eager, torch.Size) else tuple if isinstance(eager, tuple) else type(eager)
    return _worst([*map(compare, items, script), None if isinstance(script, plain) else "different_type"])


def _compare_tensors(eager: torch.Tensor, script: torch.Tensor) -> DifferenceKind | None:
    if eager.is_nested or script.is_nested:
        return compare(list(eager.unbind()), list(script.unbind()))
    if eager.shape != script.shape or eager.requires_grad != script.requires_grad:
        return "wrong_value"
    first, second = _plain(eager), _plain(script)
    if first.dtype != second.dtype:
        first, second = first.to(torch.complex128), second.to(torch.complex128)
    exact = not (first.is_floating_point() or first.is_complex())
    if not (first.equal(second) if exact else first.allclose(second, rtol=1e-5, atol=1e-7, equal_nan=True)):
        return "wrong_value"
    return None if (eager.dtype, eager.layout) == (script.dtype, script.layout) else "different_type"


def _plain(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    return tensor.to(torch.complex64) if tensor.dtype == torch.complex32 else tensor


def _equal(eager: Any, script: Any) -> bool:
    eager, script = (
        each.item() if torch.is_tensor(each) and each.numel() == 1 else each for each in (eager, script)
    )
    if torch.is_tensor(eager) or torch.is_tensor(script):
        return False
    if not all(isinstance(each, int | float | complex) for each in (eager, script)):
        return bool(eager == script)
    if eager == script or (isinstance(eager, int) and (isinstance(script, int) or eager.bit_length() > 53)):
        return bool(eager == script)
    first, second = complex(eager), complex(script)
    parts = ((first.real, second.real), (first.imag, second.imag))
    return cmath.isclose(first, second) or all(cmath.isclose(a, b) or (a != a and b != b) for a, b in parts)


def _worst(kinds: Sequence[DifferenceKind | None]) -> DifferenceKind | None:
    return "wrong_value" if "wrong_value" in kinds else next(filter(None, kinds), None)
