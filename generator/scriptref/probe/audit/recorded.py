"""Whether the tables already have a finding."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import torch

from scriptref.catalog.records import Api
from scriptref.config.rows import CodeRow
from scriptref.config.tables import shipped_tables
from scriptref.probe.audit.records import Case, Outcome
from scriptref.probe.session import Session
from scriptref.probe.snippets import Snippet


def topic(case: Case, outcome: Outcome) -> tuple[str, Outcome, str]:
    """What makes two findings one row: the form of a labelled case, and for an argument its types too."""
    words = case.label.split()
    form = " ".join(words[: 3 if case.is_call else 1])
    return case.row.api, outcome, form or _alphabet(case.row.inputs.values())


def _alphabet(inputs: Iterable[str]) -> str:
    """Most of `str` differs outside ASCII, which would hide the rest."""
    return "ASCII" if all(each.isascii() and "\\xa" not in each for each in inputs) else "Unicode"


class Recorded:
    """A labelled case is recorded if a rule, or a row that its API's entry shows, `covers` it.

    Any other is recorded if the entry has a difference of the same kind. So is a variation of a call, if
    that difference is the plain call's, since every variation inherits it.
    """

    def __init__(self, apis: Mapping[str, Api], work: Session) -> None:
        # torch's rules hold for a library too, though its catalog may leave them out.
        rules = (*shipped_tables().on(torch.__version__).rules, *work.tables.rules)
        self._rules = {row.anchor: row.covers for row in rules if row.covers}
        self._covers: dict[str, list[str]] = defaultdict(list)
        self._covering: set[str] = set()
        for form in work.tables.forms:
            self._add(form, [form.api], apis, work)
        for row in work.tables.differences:
            self._add(row, [row.api, *row.also], apis, work)
        shown = [(name, each) for name, api in apis.items() for each in api.differences]
        self._kinds = {
            (name, each.kind, alphabet)
            for name, each in shown
            for alphabet in (_alphabet(dict(each.inputs).values()), "Unicode")
        }
        self._plain_kinds = {(name, each.kind) for name, each in shown if each.probe not in self._covering}

    def _add(self, row: CodeRow, names: list[str], apis: Mapping[str, Api], work: Session) -> None:
        for name in apis.keys() & names if row.covers else ():
            shown = {each.probe for each in apis[name].differences} | {
                each.probe for each in apis[name].conditions
            }
            if (source := Snippet.of(row, work.compiler).source) in shown:
                self._covers[name] += row.covers
                self._covering.add(source)

    def in_entry(self, case: Case, outcome: Outcome) -> bool:
        if not case.label:
            return topic(case, outcome) in self._kinds
        inherited = case.is_call and (case.row.api, outcome) in self._plain_kinds
        return inherited or _matches(self._covers[case.row.api], case, outcome)

    def rule_for(self, case: Case, outcome: Outcome) -> str | None:
        return next((name for name, covers in self._rules.items() if _matches(covers, case, outcome)), None)


def _matches(covers: Iterable[str], case: Case, outcome: Outcome) -> bool:
    return any(re.fullmatch(pattern, f"{outcome} {case.label}") for pattern in covers)
