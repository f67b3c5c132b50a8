"""What changed between two sets of targets, and which reference models that affects."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct, structs

from scriptref.catalog.fit import refused
from scriptref.catalog.records import Target

Standing = Literal["allowed", "forbidden", "unlisted"]
Coverage = Literal["covered", "refused", "absent"]

_NO_TARGET = Target((), {})
_NOT_KEYS = ("allowed", "forbidden", "models", "missing", "first_opsets")
"""The first three are compared item by item. The others are about torch, and not the target."""
_DESCRIPTIVE = (
    "title",
    "description",
    "source",
    "version",
    "holds_for",
    "on_branches",
    "prepare",
    "prepare_code",
    "opset",
)
_DEMANDS = ("methods", "refused_bytes")
"""Lists that refuse more models as they grow."""


class OperatorChange(Struct, frozen=True):
    """An operator's standing, or only the `reason` that it is forbidden, changed. `models` use it."""

    operator: str
    before: Standing
    after: Standing
    reason: str | None
    models: tuple[str, ...]

    @property
    def breaking(self) -> bool:
        return self.before == "allowed"


class KeyChange(Struct, frozen=True):
    """Another key of a target. It is `breaking` if a model that passed could now be refused."""

    key: str
    before: object
    after: object
    breaking: bool


class ModelChange(Struct, frozen=True):
    """A reference model whose operators, or what the target `lacks` of them, are not as they were."""

    name: str
    before: Coverage
    after: Coverage
    lacks: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]

    @property
    def breaking(self) -> bool:
        return (self.before, self.after) == ("covered", "refused")


class TargetChange(Struct, frozen=True):
    """What became of one target. One that is added or removed lists only its reference models."""

    name: str
    kind: Literal["added", "removed", "changed"]
    breaking: bool
    operators: tuple[OperatorChange, ...]
    keys: tuple[KeyChange, ...]
    models: tuple[ModelChange, ...]


def diff_targets(old: Mapping[str, Target], new: Mapping[str, Target]) -> tuple[TargetChange, ...]:
    """The targets that changed, the breaking ones first."""
    changes = []
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name, _NO_TARGET), new.get(name, _NO_TARGET)
        models = tuple(_model_changes(before, after))
        if name not in old or name not in new:
            removed = name in old
            changes.append(TargetChange(name, "removed" if removed else "added", removed, (), (), models))
            continue
        operators, keys = tuple(_operator_changes(before, after)), tuple(_key_changes(before, after))
        parts: tuple[OperatorChange | KeyChange | ModelChange, ...] = (*operators, *keys, *models)
        if parts:
            breaking = any(each.breaking for each in parts)
            changes.append(TargetChange(name, "changed", breaking, operators, keys, models))
    return tuple(sorted(changes, key=lambda each: not each.breaking))


def _standings(target: Target) -> dict[str, Standing]:
    return {**dict.fromkeys(target.allowed, "allowed"), **dict.fromkeys(target.forbidden, "forbidden")}


def _operator_changes(old: Target, new: Target) -> Iterator[OperatorChange]:
    before, after = _standings(old), _standings(new)
    # A model that was taken off the list along with its operator is still affected.
    models = {name: set(ops) for name, ops in sorted((old.models | new.models).items())}
    for name in sorted(before.keys() | after.keys()):
        was, now = before.get(name, "unlisted"), after.get(name, "unlisted")
        if was != now or old.forbidden.get(name) != new.forbidden.get(name):
            users = tuple(model for model, ops in models.items() if name in ops)
            yield OperatorChange(name, was, now, new.forbidden.get(name), users)


def _key_changes(old: Target, new: Target) -> Iterator[KeyChange]:
    now = structs.asdict(new)
    for key, before in structs.asdict(old).items():
        after = now[key]
        # Only passes run in the order in which they are listed.
        same = set(before) == set(after) if isinstance(before, tuple) and key != "passes" else before == after
        if key not in _NOT_KEYS and not same:
            yield KeyChange(key, before, after, key not in _DESCRIPTIVE and not _loosens(key, old, new))


def _loosens(key: str, old: Target, new: Target) -> bool:
    """Whether a changed key can only let more models pass. Another torch or other passes can do both."""
    if key in _DEMANDS:
        return set(getattr(new, key)) <= set(getattr(old, key))
    methods = {each.method for each in new.calls}
    return {
        "refuses_state_hooks": not new.refuses_state_hooks,
        "devices": not new.devices or (bool(old.devices) and set(old.devices) <= set(new.devices)),
        "schemas": set(old.schemas) <= set(new.schemas),
        "torch": new.torch is None,
        "calls": not new.calls
        or (methods == {each.method for each in old.calls} and {*old.calls} <= {*new.calls}),
        "overloads": all(
            name not in old.allowed or (name in old.overloads and {*old.overloads[name]} <= {*kept})
            for name, kept in new.overloads.items()
        ),
    }.get(key, False)


def _model_changes(old: Target, new: Target) -> Iterator[ModelChange]:
    old_allowed, new_allowed = set(old.allowed), set(new.allowed)
    for name in sorted(old.models.keys() | new.models.keys()):
        before, after = set(old.models.get(name, ())), set(new.models.get(name, ()))
        lacked, lacks = refused(sorted(before), old_allowed), refused(sorted(after), new_allowed)
        was, now = _coverage(name in old.models, lacked), _coverage(name in new.models, lacks)
        if "absent" in (was, now):
            yield ModelChange(name, was, now, lacks, (), ())
        elif (before, lacked) != (after, lacks):
            yield ModelChange(
                name, was, now, lacks, tuple(sorted(after - before)), tuple(sorted(before - after))
            )


def _coverage(listed: bool, lacks: tuple[str, ...]) -> Coverage:
    return "absent" if not listed else "refused" if lacks else "covered"
