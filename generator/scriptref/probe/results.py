"""Describe what a call gave, and tell how a scripted result differs from the eager one."""

import cmath
import io
import re
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any, TypeGuard

import torch

from scriptref.catalog.records import DifferenceKind
from scriptref.probe.compiler import message_of

MAX_DESCRIPTION = 240
_FUTURE: Any = torch.futures.Future.__base__
"""What `fork` returns."""
_HELD_AS_INTS = (torch.dtype, torch.layout, torch.memory_format, torch.qscheme)


@dataclass(frozen=True, slots=True)
class Result:
    """What a call returned or raised, its arguments afterwards, and what it printed."""

    value: object
    error: Exception | None
    arguments: Sequence[object]
    printed: str = ""
    gradients: Sequence[torch.Tensor | None] = ()

    def __str__(self) -> str:
        if self.error:
            return _shortened(f"raises {type(self.error).__name__}: {message_of(self.error)}")
        if self.gradients:
            return f"{described(self.value)}, with the gradients {described(list(self.gradients))}"
        if self.printed and self.value is None:
            return f"prints {described(self.printed)}"
        return described(self.value) + (f", and prints {described(self.printed)}" if self.printed else "")


def run(function: Callable[..., object], arguments: Sequence[object], gradients: bool = False) -> Result:
    torch.default_generator.manual_seed(0)
    try:
        with redirect_stdout(io.StringIO()) as output:
            value = function(*arguments)
        return Result(
            value, None, arguments, output.getvalue(), _gradients(value, arguments) if gradients else ()
        )
    except Exception as error:
        return Result(None, error, arguments)


def _gradients(value: object, arguments: Sequence[object]) -> Sequence[torch.Tensor | None]:
    """For each argument that requires one."""
    outputs = [each for each in (value if isinstance(value, tuple | list) else [value]) if _is_tracked(each)]
    # Equal weights would hide a wrong gradient of anything that sums to a constant, such as a softmax.
    total = sum((each.flatten() * torch.linspace(1, 2, each.numel())).real.sum() for each in outputs)
    inputs = [each for each in arguments if _is_tracked(each)]
    return torch.autograd.grad(total, inputs, allow_unused=True) if _is_tracked(total) else ()


def _is_tracked(value: object) -> TypeGuard[torch.Tensor]:
    return isinstance(value, torch.Tensor) and value.requires_grad


def described(value: object) -> str:
    text = re.sub(r" at 0x[0-9a-f]+|probe_[0-9a-f]{12}\.", "", repr(value))
    text = re.sub(r"grad_fn=<[\w:]+>", "requires_grad=True", text)
    # torch pads a tensor's elements and breaks its lines. In a str, every space counts.
    return _shortened(re.sub(r"(?<=\[) +", "", " ".join(text.split())) if "tensor(" in text else text)


def contrasted(eager: Result, script: Result) -> tuple[str, str]:
    """Two results that differ, in words that show how."""
    if eager.error or script.error or eager.gradients or eager.printed != script.printed:
        return str(eager), str(script)
    if not compare(eager.value, script.value):
        first, second = (
            f"{each}, leaving the inputs as {described(each.arguments)}" for each in (eager, script)
        )
    elif torch.is_tensor(eager.value) and torch.is_tensor(script.value) and str(eager) == str(script):
        # torch prints only four decimals.
        first, second = (
            f"a tensor of {described(_plain(each).tolist())}" for each in (eager.value, script.value)
        )
    else:
        first, second = str(eager), str(script)
    return first, second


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
    if len(eager.gradients) != len(script.gradients) or not all(
        map(_same_gradient, eager.gradients, script.gradients)
    ):
        return "wrong_value"
    rounded = eager.gradients and _only_rounded(eager.value, script.value)
    returned = None if rounded else compare(eager.value, script.value)
    return _worst([returned, compare(eager.printed, script.printed), *changed])


def _only_rounded(eager: object, script: object) -> bool:
    """For gradients the executor may sum in another order, which shows where large terms cancel."""
    if not (_is_tracked(eager) and _is_tracked(script) and eager.numel()):
        return False
    if (eager.shape, eager.dtype, eager.layout) != (script.shape, script.dtype, script.layout):
        return False
    first, second = _plain(eager), _plain(script)
    largest = float(first.abs().nan_to_num(posinf=0).max())
    return first.allclose(second, 0, 4 * torch.finfo(first.dtype).eps * largest, equal_nan=True)


def _same_gradient(eager: torch.Tensor | None, script: torch.Tensor | None) -> bool:
    """The executor has formulas of its own, which round differently."""
    if eager is None or script is None:
        return eager is script
    return _plain(eager).allclose(_plain(script), rtol=1e-3, atol=1e-4, equal_nan=True)


def compare(eager: Any, script: Any) -> DifferenceKind | None:
    if (isinstance(eager, _HELD_AS_INTS) and type(script) is int) or (
        eager is None and type(script) is tuple and not script
    ):
        return None
    if torch.is_tensor(eager) and torch.is_tensor(script):
        return _compare_tensors(eager, script)
    if isinstance(eager, _FUTURE) and isinstance(script, _FUTURE):
        return compare(eager.wait(), script.wait())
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
    # Tight enough for doubles to show a value that went through a float32.
    doubles = eager.dtype == script.dtype and eager.dtype in (torch.float64, torch.complex128)
    relative, absolute = (1e-11, 1e-13) if doubles else (1e-5, 1e-7)
    if not first.equal(second) and (exact or not first.allclose(second, relative, absolute, equal_nan=True)):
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
