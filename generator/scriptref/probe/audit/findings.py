"""Confirm what the search suspects, and write each finding as the row that would record it."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from scriptref.catalog.records import Condition, Difference
from scriptref.config.rows import DifferenceRow, FormRow
from scriptref.errors import InputError
from scriptref.isolation.jobs import Lost
from scriptref.isolation.workers import Workers
from scriptref.probe import claims, forms
from scriptref.probe.audit.recorded import topic
from scriptref.probe.audit.records import Case, FoundRow, Outcome
from scriptref.probe.audit.written import CALLS_TO_OPTIMISE
from scriptref.probe.compiler import Compiler
from scriptref.probe.observations import Observation
from scriptref.probe.session import Session
from scriptref.probe.types import type_of

CONFIRMED_FROM = 4
"""How many of the smallest cases are tried again for one finding."""

Suspects = Mapping[tuple[str, Outcome, str], Sequence[Case]]


def confirmed(suspects: Suspects, workers: Workers[Session]) -> list[tuple[FoundRow, Difference | Condition]]:
    """The cases that a build would publish. The smallest stands for all that have its form."""
    found: list[tuple[FoundRow, Difference | Condition]] = [
        *_differences({key: cases for key, cases in suspects.items() if key[1] != "rejected"}, workers),
        *_rejections({key: cases for key, cases in suspects.items() if key[1] == "rejected"}, workers),
    ]
    return sorted(found, key=lambda each: each[0].api)


def _rejections(suspects: Suspects, workers: Workers[Session]) -> Iterator[tuple[FormRow, Condition]]:
    rows = []
    for (_, outcome, _), cases in sorted(suspects.items()):
        row = _as_row(min(cases, key=_size), outcome, cases, workers.context.compiler)
        around = structs.asdict(row.definitions)
        limit = f"`{'; '.join(row.code.splitlines())}` is rejected in this form."
        rows.append(
            FormRow(api=row.api, code=row.code, inputs=row.inputs, covers=row.covers, limit=limit, **around)
        )
    for form, seen in zip(rows, workers.map(forms.observe, rows, 200).results(), strict=True):
        if isinstance(seen, Observation) and seen.rejected:
            yield form, Condition(form.limit, seen.rejected.source, seen.rejected.message)


def _differences(suspects: Suspects, workers: Workers[Session]) -> Iterator[tuple[DifferenceRow, Difference]]:
    """A difference must be the same in two separate workers, which take the cases in opposite orders."""
    ways: list[dict[str, object]] = [{"calls": 1}, {"calls": CALLS_TO_OPTIMISE}, {"loaded": True}]
    tried = [
        (key, structs.replace(case, row=structs.replace(case.row, hangs=False, **way)))
        for key, cases in sorted(suspects.items())
        for way in ways
        for case in sorted(cases, key=_size)[:CONFIRMED_FROM]
        if case.label or way is ways[0]
    ]
    rows = [case.row for _, case in tried]

    def replay(step: int) -> list[Difference | Lost | None]:
        found = workers.map(claims.difference, rows[::step], 200).results()
        return claims.with_fatal_differences(rows[::step], found, workers)[::step]

    settled = set()
    for (key, case), found, again in zip(tried, replay(1), replay(-1), strict=True):
        if (
            isinstance(found, Difference)
            and found == again
            and topic(case, found.kind) == key
            and key not in settled
        ):
            settled.add(key)
            row = _as_row(case, found.kind, suspects[key], workers.context.compiler)
            yield structs.replace(row, hangs=found.hangs), found


def _size(case: Case) -> tuple[int, int]:
    """Prefer ordinary values, and then a short row."""
    text = case.row.code + "".join(case.row.inputs.values())
    return sum(map(text.count, ("nan", "inf", "**6", "e308", "zeros", "''", "complex", "[]"))), len(text)


def _as_row(case: Case, outcome: Outcome, alike: Sequence[Case], compiler: Compiler) -> DifferenceRow:
    """The case's row, covering those `alike`, and without the annotations that its values make needless."""
    inputs = {}
    for key, expression in case.row.inputs.items():
        name, _, annotation = key.partition(": ")
        try:
            needless = not case.row.setup and type_of(compiler.evaluate(expression)) == annotation
        except InputError:
            needless = False
        inputs[name if needless else key] = expression
    labels = sorted({re.sub(r"[][.|()]", r"\\\g<0>", each.label) for each in alike if each.label})
    return structs.replace(case.row, inputs=inputs, covers=tuple(f"{outcome} {each}" for each in labels))
