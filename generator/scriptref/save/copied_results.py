"""torch copies a list or a dict as it leaves a file, where Python hands out the model's own."""

from collections.abc import Iterator, Sequence
from typing import Any

from scriptref.save.drafts import at
from scriptref.save.heap import HeapState
from scriptref.save.runtime.records import Alteration
from scriptref.save.specialised import line_of
from scriptref.usercode.subjects import UserModel


def copied_results(subject: UserModel, results: Sequence[tuple[str, Any]]) -> Iterator[Alteration]:
    """A limit for each method that returns a list or a dict which the model keeps."""
    kept = HeapState([subject.model])
    for method in dict.fromkeys(name for name, result in results if _is_or_holds_one_of(kept, result)):
        line = line_of(subject, method)
        message = f"`{method}` gives a copy of a list or a dict that the model keeps."
        yield at(f"{message} Nothing guards that.", line.file, line.number)


def _is_or_holds_one_of(kept: HeapState, value: Any) -> bool:
    if not isinstance(value, list | tuple | dict):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return (not isinstance(value, tuple) and kept.has(value)) or any(
        _is_or_holds_one_of(kept, each) for each in parts
    )
