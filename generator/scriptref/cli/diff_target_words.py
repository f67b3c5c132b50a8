"""The words for a change to a target."""

import json
from collections.abc import Iterable, Iterator

import msgspec

from scriptref.catalog.history.changes import Code, Words
from scriptref.catalog.history.target_changes import KeyChange, ModelChange, OperatorChange, TargetChange

_BECAME = {"allowed": "is now allowed", "forbidden": "is now forbidden", "unlisted": "is no longer listed"}


def title(change: TargetChange) -> Words:
    lead = f"Breaking: {change.kind}" if change.breaking else change.kind.capitalize()
    return f"{lead} target ", Code(change.name)


def items(change: TargetChange) -> Iterator[Words]:
    """A sentence for each part of the change: operators, the breaking ones first, then keys and models."""
    yield from map(_operator, sorted(change.operators, key=lambda each: not each.breaking))
    yield from map(_key, change.keys)
    yield from map(_model, sorted(change.models, key=lambda each: not each.breaking))


def _operator(change: OperatorChange) -> Words:
    if change.before == change.after:
        became = "is forbidden for another reason"
    else:
        became = f"{_BECAME[change.after]}, was {change.before}"
    reason = f" ({change.reason})" if change.reason else ""
    return Code(change.operator), f" {became}{reason}", *_listed("; used by ", change.models)


def _key(change: KeyChange) -> Words:
    before, after = change.before, change.after
    risk = "; this may refuse models that passed" * change.breaking
    if (
        isinstance(before, tuple)
        and isinstance(after, tuple)
        and before
        and after
        and set(before) != set(after)
    ):
        gains = _listed(" gains ", (each for each in after if each not in before))
        loses = _listed(" and loses " if gains else " loses ", (each for each in before if each not in after))
        return Code(change.key), *gains, *loses, risk
    was, now = (Code(json.dumps(msgspec.to_builtins(each), ensure_ascii=False)) for each in (before, after))
    return Code(change.key), " is ", now, ", was ", was, risk


def _model(change: ModelChange) -> Words:
    match change.before, change.after:
        case "absent", _:
            became = "is added" + ", and refused" * bool(change.lacks)
        case _, "absent":
            became = "is removed"
        case before, after:
            became = f"is {'still' if before == after else 'now'} {after}"
    return (
        "reference model ",
        Code(change.name),
        f" {became}",
        *_listed("; the target lacks ", change.lacks),
        *_listed("; it now uses ", change.added),
        *_listed("; it no longer uses ", change.removed),
    )


def _listed(lead: str, names: Iterable[object]) -> Words:
    return tuple(
        word for index, name in enumerate(names) for word in (", " if index else lead, Code(str(name)))
    )
