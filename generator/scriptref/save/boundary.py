"""What a value loses on its way into a file or out, whichever route made that. No guard can see it."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from msgspec import structs

from scriptref.backend.compiler_state import replaced
from scriptref.save.drafts import at
from scriptref.save.heap import HeapState
from scriptref.save.runtime.records import Alteration
from scriptref.save.specialised import line_of
from scriptref.usercode.subjects import UserModel


def run_for_limits(subject: UserModel) -> tuple[Alteration, ...]:
    """Make the user's calls in Python."""
    calls, limits = [each.copy() for each in subject.calls], []
    arguments = {id(each) for call in calls for each in call.tensors}

    def missing(tensor: torch.Tensor, name: str) -> None:
        frame = sys._getframe(1)
        if id(tensor) in arguments and subject.sources.get(file := frame.f_code.co_filename):
            limits.append(
                at(f"It doesn't see a `{name}` that a caller sets on a tensor.", file, frame.f_lineno)
            )
        raise AttributeError(f"'Tensor' object has no attribute '{name}'")

    with replaced(torch.Tensor, "__getattr__", missing):
        results = [(each.method, each.make(subject.model)) for each in calls]
    limits += _copied_results(subject, results)
    return tuple(
        structs.replace(each, message=f"{each.message} Nothing guards that.")
        for each in dict.fromkeys(limits)
    )


def _copied_results(subject: UserModel, results: Sequence[tuple[str, Any]]) -> Iterator[Alteration]:
    kept = HeapState([subject.model])
    for method in dict.fromkeys(name for name, result in results if _is_or_holds_one_of(kept, result)):
        line = line_of(subject, method)
        message = f"`{method}` gives a copy of a list or a dict that the model keeps."
        yield at(message, line.file, line.number)


def _is_or_holds_one_of(kept: HeapState, value: Any) -> bool:
    if not isinstance(value, list | tuple | dict):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return (not isinstance(value, tuple) and kept.has(value)) or any(
        _is_or_holds_one_of(kept, each) for each in parts
    )
