"""From what was observed of one API to its status and the reason for it."""

from collections.abc import Iterable

from msgspec import structs

from scriptref.catalog.records import (
    DIFFERENCE_LABELS,
    WEIGHTS,
    Api,
    Condition,
    Difference,
    DifferenceKind,
    Weight,
)
from scriptref.config.library_rows import UnsupportedModuleRow
from scriptref.probe import gaps
from scriptref.probe.observations import Name, Observation
from scriptref.verdicts import conditions

_WEIGHT_OF_KIND: dict[DifferenceKind, Weight] = {
    "wrong_value": "trap",
    "different_type": "edge",
    "does_not_raise": "edge",
    "raises": "limit",
    "kills_process": "limit",
}


def verdict(place: Name, seen: Observation, recorded: Iterable[Difference], audited: bool) -> Api:
    if not seen.signatures:
        return _unusable(place, seen)
    order = list(DIFFERENCE_LABELS)
    differences = sorted(
        map(_weighed, (*recorded, *seen.differences)),
        key=lambda each: (gravity(each), order.index(each.kind)),
    )
    reasons = [*_difference_reasons(differences), *conditions.reasons(seen.shortfalls)]
    limits = tuple(sorted(map(conditions.condition, seen.shortfalls), key=gravity))
    caveats: list[Difference | Condition] = [*differences, *limits]
    return Api(
        kind=place.kind,
        status="partial" if reasons else "supported",
        reason=" ".join(reasons) or None,
        signatures=seen.signatures,
        rejected_arguments=tuple(sorted({each.argument for each in limits if each.argument})),
        differences=tuple(differences),
        namespace=place.namespace,
        title=place.title,
        conditions=limits,
        evidence="run" if seen.ran or audited or differences else "compiled",
        weight=min(caveats, key=gravity).weight if caveats else None,
        audited=audited and not (seen.ran or differences),
    )


def gravity(caveat: Difference | Condition) -> int:
    """A key that sorts the gravest first."""
    return WEIGHTS.index(caveat.weight or "edge")


def _weighed(difference: Difference) -> Difference:
    """Without a weight from its row, its inputs are taken to be ordinary."""
    weight = difference.weight or _WEIGHT_OF_KIND[difference.kind]
    plainly = f"Scripted, it gives {difference.script} where Python gives {difference.eager}."
    return structs.replace(difference, weight=weight, note=difference.note or plainly * (weight == "trap"))


def explained(api: Api, row: UnsupportedModuleRow) -> Api:
    reason = f"{row.reason} torch says: {api.message}"
    return structs.replace(api, reason=reason, explanation=row.reason, workaround=row.advice or None)


def _unusable(place: Name, seen: Observation) -> Api:
    if not seen.rejected:
        doubt = seen.doubt or "No probe could be made that runs in Python."
        return Api(place.kind, "unknown", doubt, (), namespace=place.namespace, title=place.title)
    worded = (each.gap for each in seen.shortfalls if each.probe == seen.rejected.source)
    why = next((gap.text for gap in worded if isinstance(gap, gaps.Worded)), None)
    return Api(
        kind=place.kind,
        status="unsupported",
        reason=f"{why} torch says: {seen.rejected.message}" if why else seen.rejected.message,
        explanation=why,
        signatures=(),
        namespace=place.namespace,
        title=place.title,
        message=seen.rejected.message,
        probe=seen.rejected.source,
        evidence="compiled",
    )


def _difference_reasons(differences: list[Difference]) -> list[str]:
    order = list(DIFFERENCE_LABELS)
    kinds = dict.fromkeys(each.label for each in sorted(differences, key=lambda each: order.index(each.kind)))
    return [f"Differs from Python: {', '.join(kinds)}."] if kinds else []
