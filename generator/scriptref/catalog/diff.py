"""What changed between two releases or two catalogs."""

from collections.abc import Iterator
from typing import Literal

from scriptref.catalog.history import Snapshot
from scriptref.catalog.records import USABLE, Change
from scriptref.catalog.schemas import Argument, Schema, parse_schema

Detail = tuple[str, bool]
"""What changed, and whether that can break code that worked."""

IN_EVERY_BUILD = ("aten::", "prim::", "quantized::")
"""Other namespaces, such as `mkldnn` and `c10d`, depend on the options that torch was built with."""

_KINDS = ("removed", "changed", "added")
_SUBJECTS = ("api", "operator", "overload")


def diff(old: Snapshot, new: Snapshot) -> tuple[Change, ...]:
    """The changes, the breaking ones first. A schema that is only spelled differently is no change."""
    apis = {each.name: each for each in (*_api_changes(old, new), *_entry_point_changes(old, new))}
    changes = [*apis.values(), *_operator_changes(old, new)]
    return tuple(
        sorted(
            changes, key=lambda c: (not c.breaking, _KINDS.index(c.kind), _SUBJECTS.index(c.subject), c.name)
        )
    )


def diff_releases(old: Snapshot, new: Snapshot) -> tuple[Change, ...]:
    """The changes that belong to the releases, and not to how the measured builds were configured."""
    return tuple(
        each for each in diff(old, new) if each.subject == "api" or each.name.startswith(IN_EVERY_BUILD)
    )


def _api_changes(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    for name in old.statuses.keys() | new.statuses.keys():
        before, after = old.statuses.get(name), new.statuses.get(name)
        if before in USABLE and after in USABLE:
            lost, gained = (
                old.arguments[name] - new.arguments[name],
                new.arguments[name] - old.arguments[name],
            )
            details = [(f"no longer takes `{each}`", True) for each in sorted(lost)]
            details += [(f"takes `{each}`", False) for each in sorted(gained)]
            details += [(f"was {before}, is {after}", False)] if before != after else []
            if details:
                yield _changed("api", name, details)
        elif before in USABLE:
            yield Change("removed", "api", name, True, (f"is now {after}",) if after else ())
        elif after in USABLE:
            yield Change("added", "api", name, False, (f"was {before}",) if before else ())


def _entry_point_changes(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    for name in old.entry_points.keys() & new.entry_points.keys():
        before, after = old.entry_points[name], new.entry_points[name]
        if after.state == "removed" != before.state:
            yield Change(
                "removed",
                "api",
                name,
                True,
                (f"remains as `{after.remains_as}`",) if after.remains_as else (),
            )
        elif after.state != before.state:
            kind: Literal["added", "changed"] = "added" if before.state == "removed" else "changed"
            yield Change(kind, "api", name, False, (f"is {after.state}",))


def _operator_changes(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    for name in old.operators.keys() | new.operators.keys():
        if name not in new.operators:
            yield Change("removed", "operator", name, True)
        elif name not in old.operators:
            yield Change("added", "operator", name, False)
        elif old.operators[name] != new.operators[name]:
            yield from _overload_changes(old.operators[name], new.operators[name])


def _overload_changes(old: frozenset[str], new: frozenset[str]) -> Iterator[Change]:
    before, after = ({parse_schema(text): text for text in sorted(texts)} for texts in (old, new))
    gone = [schema for schema in before if schema not in after]
    come = [schema for schema in after if schema not in before]
    for schema in gone:
        # Saved code has no overload names, so an overload that was only renamed breaks nothing.
        successors = [each for each in come if each.overload == schema.overload] or [
            each for each in come if not _schema_details(schema, each)
        ]
        if not successors:
            yield Change("removed", "overload", _full_name(schema), True, (before[schema],))
            continue
        come.remove(successors[0])
        details = _schema_details(schema, successors[0]) or [
            (f"is now named {_full_name(successors[0])}", False)
        ]
        yield _changed("overload", _full_name(schema), details)
    for schema in come:
        yield Change("added", "overload", _full_name(schema), False, (after[schema],))


def _schema_details(old: Schema, new: Schema) -> list[Detail]:
    before, after = ({each.name: each for each in schema.arguments} for schema in (old, new))
    places, new_places = ([a.name for a in schema.arguments if not a.keyword_only] for schema in (old, new))
    details = [(f"`{name}` removed", True) for name in before if name not in after]
    for name, argument in after.items():
        if name not in before:
            required = argument.default is None
            details.append(
                (
                    f"`{name}` added" + (", required" if required else f", default {argument.default}"),
                    required,
                )
            )
            continue
        details += _argument_details(before[name], argument)
        if name in places and name in new_places and places.index(name) != new_places.index(name):
            details.append(
                (f"`{name}` moved from position {places.index(name)} to {new_places.index(name)}", True)
            )
    if old.returns != new.returns:
        details.append((f"returns ({', '.join(new.returns)}), was ({', '.join(old.returns)})", True))
    if old.variadic != new.variadic:
        details.append(
            (
                "takes any number of arguments" if new.variadic else "takes a fixed number of arguments",
                old.variadic,
            )
        )
    return details


def _argument_details(old: Argument, new: Argument) -> Iterator[Detail]:
    name = f"`{new.name}`"
    if old.type != new.type:
        yield f"{name} is {new.type}, was {old.type}", not _widens(old.type, new.type)
    if old.default != new.default:
        now = "has no default" if new.default is None else f"defaults to {new.default}"
        yield f"{name} {now}, was {old.default or 'required'}", old.default is not None
    if old.keyword_only != new.keyword_only:
        yield f"{name} is {'now' if new.keyword_only else 'no longer'} keyword-only", new.keyword_only


def _widens(old: str, new: str) -> bool:
    """Whether every value of the old type is one of the new."""
    if old.endswith("?") and not new.endswith("?"):
        return False
    old, new = old.removesuffix("?"), new.removesuffix("?")
    element, bracket, size = new.partition("[")
    broadcasts = bool(bracket) and size != "]" and old in (element, f"{element}[]")
    return (
        old == new or broadcasts or new == "Any" or (new == "Scalar" and old in ("int", "float", "complex"))
    )


def _changed(subject: Literal["api", "overload"], name: str, details: list[Detail]) -> Change:
    return Change(
        "changed", subject, name, any(breaking for _, breaking in details), tuple(text for text, _ in details)
    )


def _full_name(schema: Schema) -> str:
    return f"{schema.name}.{schema.overload}" if schema.overload else schema.name
