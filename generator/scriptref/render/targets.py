"""What a target's page shows."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

from scriptref.catalog.records import Target
from scriptref.render.entries import ApiEntry, OperatorEntry, order
from scriptref.render.fit import Fit, Verdict


@dataclass(frozen=True, slots=True)
class ListedOperator:
    """An operator on a target's page. `near` is None unless this torch lacks the name."""

    name: str
    reason: str | None
    models: tuple[str, ...]
    apis: tuple[str, ...]
    near: tuple[str, ...] | None


@dataclass(frozen=True, slots=True)
class Judged:
    """An API on one target."""

    name: str
    entry: ApiEntry
    scripted: Fit | None
    traced: Fit | None


@dataclass(frozen=True, slots=True)
class Model:
    """A reference model, and those of its operators that the target refuses."""

    name: str
    ops: tuple[str, ...]
    refused: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class TargetPage:
    """`verdicts` counts scripted APIs and modules. The APIs that aren't modules are `fitting` or not.

    `traced` says whether any of those was traced.
    """

    name: str
    title: str
    page: str
    target: Target
    allowed: list[ListedOperator]
    forbidden: list[ListedOperator]
    models: list[Model]
    modules: list[Judged]
    fitting: list[Judged]
    not_fitting: list[Judged]
    traced: bool
    verdicts: dict[Verdict, int]


def target_page(
    name: str, target: Target, page: str, entries: Collection[ApiEntry], operators: dict[str, OperatorEntry]
) -> TargetPage:
    judged = [
        Judged(entry.name, entry, fit.scripted, fit.traced)
        for entry in entries
        for fit in entry.fits
        if fit.target == name and (fit.scripted or fit.traced)
    ]
    others = [row for row in judged if row.entry.api.kind != "module"]
    verdicts = Counter(row.scripted.verdict for row in judged if row.scripted)
    allowed = frozenset(target.allowed)
    return TargetPage(
        name=name,
        title=target.title or name,
        page=page,
        target=target,
        allowed=_listed(operators, target, allowed),
        forbidden=_listed(operators, target, target.forbidden),
        models=[
            Model(model, ops, tuple(op for op in ops if op not in allowed))
            for model, ops in target.models.items()
        ],
        modules=[row for row in judged if row.entry.api.kind == "module"],
        fitting=[row for row in others if _fits(row)],
        not_fitting=[row for row in others if not _fits(row)],
        traced=any(row.traced for row in others),
        verdicts={verdict: verdicts[verdict] for verdict in get_args(Verdict)},
    )


def _fits(row: Judged) -> bool:
    """Whether every form fits scripted, and no form that was traced is blocked."""
    return bool(row.scripted) and not any(fit.blockers for fit in (row.scripted, row.traced) if fit)


def _listed(
    operators: dict[str, OperatorEntry], target: Target, names: Collection[str]
) -> list[ListedOperator]:
    needed_by: dict[str, list[str]] = {}
    for model, ops in target.models.items():
        for op in ops:
            needed_by.setdefault(op, []).append(model)
    return [
        ListedOperator(
            name=name,
            reason=target.forbidden.get(name),
            models=tuple(needed_by.get(name, ())),
            apis=operators[name].apis if name in operators else (),
            near=target.missing.get(name),
        )
        for name in sorted(names, key=order)
    ]
