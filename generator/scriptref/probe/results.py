"""Describe what a call gave, and tell how a scripted result differs from the eager one."""

import io
import re
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import TypeGuard

import torch

from scriptref.backend.comparing import compare, plain
from scriptref.catalog.records import DifferenceKind
from scriptref.probe.compiler import message_of

MAX_DESCRIPTION = 240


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
            f"a tensor of {described(plain(each).tolist())}" for each in (eager.value, script.value)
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
    tensors = [
        pair for pair in zip(eager.arguments, script.arguments, strict=True) if torch.is_tensor(pair[0])
    ]
    mismatches = [
        compare(eager.value, script.value, differentiated=bool(eager.gradients)),
        compare(list(eager.gradients), list(script.gradients), ["requires_grad"], differentiated=True),
        compare(eager.printed, script.printed),
        *(compare(*pair) for pair in tensors),
    ]
    found = [each.is_only_of_type for each in mismatches if each]
    return None if not found else "different_type" if all(found) else "wrong_value"
