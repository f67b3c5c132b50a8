"""What the page of differences shows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from scriptref.catalog.records import DIFFERENCE_LABELS, Difference, DifferenceKind
from scriptref.render.entries import ApiEntry, Namespace
from scriptref.render.links import anchor
from scriptref.render.reference import SYNTAX, Reference

SILENT: tuple[DifferenceKind, ...] = ("wrong_value", "different_type", "does_not_raise")


@dataclass(frozen=True, slots=True)
class Differing:
    """An API and some of its differences. `anchor` is that of the row."""

    name: str
    entry: ApiEntry
    differences: list[Difference]
    anchor: str


ByKind = dict[DifferenceKind, list[Differing]]


@dataclass(frozen=True, slots=True)
class Weighed:
    """Each of `traps` is one mistake. `others` are limits, or have no weight. `edges` go by namespace."""

    traps: list[Differing]
    others: list[Differing]
    edges: dict[str, list[Differing]]


def by_kind(reference: Reference) -> tuple[ByKind, ByKind]:
    """The silent differences, and those that fail when they run."""
    silent: ByKind = {}
    loud: ByKind = {}
    for kind in DIFFERENCE_LABELS:
        if rows := _rows(reference.namespaces, kind, lambda each: each.kind):
            (silent if kind in SILENT else loud)[kind] = rows
    return silent, loud


def by_weight(reference: Reference) -> Weighed:
    # Everyone writes the syntax, so it comes first.
    namespaces = sorted(reference.namespaces, key=lambda namespace: namespace.name != SYNTAX)

    def group(difference: Difference) -> str:
        return difference.weight if difference.weight in ("trap", "edge") else "differs"

    edges = {each.name: rows for each in namespaces if (rows := _rows([each], "edge", group))}
    return Weighed(_one_by_one(_rows(namespaces, "trap", group)), _rows(namespaces, "differs", group), edges)


def _rows(namespaces: list[Namespace], wanted: str, group: Callable[[Difference], str]) -> list[Differing]:
    return [
        Differing(entry.name, entry, differences, f"{wanted}-{anchor(entry.name)}")
        for namespace in namespaces
        for entry in namespace.entries
        if entry.api.differences
        and (differences := [each for each in entry.api.differences if group(each) == wanted])
    ]


def _one_by_one(rows: list[Differing]) -> list[Differing]:
    """A row for each sentence: differences of an API that share their note are examples of one trap."""
    traps, seen = [], Counter[str]()
    # The very same difference may stand under a piece of syntax and under its special method.
    shown: set[object] = set()
    for row in rows:
        by_note: dict[str, list[Difference]] = {}
        for difference in row.differences:
            if (example := (difference.code, difference.inputs)) not in shown:
                shown.add(example)
                by_note.setdefault(difference.note or difference.code, []).append(difference)
        for differences in by_note.values():
            seen[row.name] += 1
            suffix = f"-{seen[row.name]}" if seen[row.name] > 1 else ""
            traps.append(Differing(row.name, row.entry, differences, row.anchor + suffix))
    return traps
