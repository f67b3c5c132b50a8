"""What a target's page shows."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

from scriptref.catalog.fit import Fit, FitVerdict, refused
from scriptref.catalog.records import Alternative, Target
from scriptref.catalog.wording.verdicts import rewrites_for
from scriptref.models.architectures import JudgedArchitecture, judge_architectures
from scriptref.models.records import Verdict
from scriptref.render.entries import ApiEntry, OperatorEntry, order


@dataclass(frozen=True, slots=True)
class ListedOperator:
    """An operator on a target's page. `near` is None unless this torch lacks the name."""

    name: str
    reason: str | None
    models: tuple[str, ...]
    apis: tuple[str, ...]
    near: tuple[str, ...] | None


@dataclass(frozen=True, slots=True)
class Replaceable:
    """An operator that a target refuses, and the rewrites that do without it and fit the target.

    If there are none, `reason` may say why. It `stops` those kinds of model, when they are traced.
    """

    name: str
    alternatives: list[Alternative]
    reason: str | None = None
    stops: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Judged:
    """An API on one target."""

    name: str
    entry: ApiEntry
    scripted: Fit | None
    traced: Fit | None
    in_every_form: bool


@dataclass(frozen=True, slots=True)
class ReferenceModel:
    """A reference model, and those of its operators that the target refuses."""

    name: str
    ops: tuple[str, ...]
    refused: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class TargetPage:
    """`verdicts` counts scripted APIs and modules. The APIs that aren't modules are `fitting` or not.

    `traced` says whether any of those was traced, and `has_notes` whether any allowed operator has a producer
    or is missing from this torch. `obstacles` are the operators that stop traces of the `architectures`.
    """

    name: str
    title: str
    page: str
    target: Target
    allowed: list[ListedOperator]
    forbidden: list[ListedOperator]
    models: list[ReferenceModel]
    modules: list[Judged]
    fitting: list[Judged]
    not_fitting: list[Judged]
    traced: bool
    verdicts: dict[FitVerdict, int]
    architectures: list[JudgedArchitecture]
    obstacles: list[Replaceable]
    replaceable: list[Replaceable]
    has_notes: bool

    @property
    def passing_traced(self) -> list[str]:
        return [each.name for each in self.architectures if each.traced.ok]

    @property
    def has_apis(self) -> bool:
        """A catalog of targets alone has no API to judge."""
        return bool(self.modules or self.fitting or self.not_fitting)


def target_page(
    name: str, target: Target, page: str, entries: Collection[ApiEntry], operators: dict[str, OperatorEntry]
) -> TargetPage:
    judged = [
        Judged(entry.name, entry, fit.scripted, fit.traced, fit.in_every_form)
        for entry in entries
        for fit in entry.fits
        if fit.target == name and (fit.scripted or fit.traced)
    ]
    others = [row for row in judged if row.entry.api.kind != "module"]
    verdicts = Counter(row.scripted.verdict for row in judged if row.scripted)
    allowed = frozenset(target.allowed)
    listed = _listed(operators, target, allowed)
    architectures = judge_architectures(name, target)
    obstacles = Counter(each for kind in architectures for each in _refused(kind.traced))

    def replaceable(operator: str) -> Replaceable:
        known = operators[operator].operator if operator in operators else None
        stops = tuple(kind.name for kind in architectures if operator in _refused(kind.traced))
        return Replaceable(
            operator, rewrites_for(known, [name]) if known else [], known.no_rewrite if known else None, stops
        )

    return TargetPage(
        name=name,
        title=target.title or name,
        page=page,
        target=target,
        allowed=listed,
        has_notes=any(each.apis or each.near is not None for each in listed),
        forbidden=_listed(operators, target, target.forbidden),
        models=[ReferenceModel(model, ops, refused(ops, allowed)) for model, ops in target.models.items()],
        modules=[row for row in judged if row.entry.api.kind == "module"],
        fitting=[row for row in others if row.in_every_form],
        not_fitting=[row for row in others if not row.in_every_form],
        traced=any(row.traced for row in others),
        verdicts={verdict: verdicts[verdict] for verdict in get_args(FitVerdict)},
        architectures=architectures,
        obstacles=[replaceable(operator) for operator, _ in obstacles.most_common()],
        replaceable=[
            row
            for entry in operators.values()
            if entry.name not in allowed
            and (entry.operator.alternatives or entry.operator.no_rewrite)
            and ((row := replaceable(entry.name)).alternatives or row.reason)
        ],
    )


def _refused(verdict: Verdict) -> tuple[str, ...]:
    return verdict.forbidden + verdict.unrecognised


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
