"""From what was observed of one API to its status and the reason for it."""

from collections.abc import Iterable

from msgspec import structs

from scriptref.catalog.records import DIFFERENCE_LABELS, Api, Difference, Rewrite
from scriptref.config.rows import UnsupportedModuleRow, WorkaroundRow
from scriptref.probe.observations import Name, Observation
from scriptref.verdicts import conditions


def verdict(place: Name, seen: Observation, recorded: Iterable[Difference], audited: bool) -> Api:
    if not seen.signatures:
        return _unusable(place, seen)
    order = list(DIFFERENCE_LABELS)
    differences = sorted((*recorded, *seen.differences), key=lambda each: order.index(each.kind))
    reasons = [*_difference_reasons(differences), *conditions.reasons(seen.shortfalls)]
    limits = tuple(map(conditions.condition, seen.shortfalls))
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
    )


def explained(api: Api, row: UnsupportedModuleRow) -> Api:
    reason = f"{row.reason} torch says: {api.message}"
    return structs.replace(api, reason=reason, explanation=row.reason, workaround=row.advice or None)


def with_workaround(api: Api, row: WorkaroundRow, rewrite: Rewrite) -> Api:
    note = " ".join(filter(None, (row.note, api.workaround)))
    if "\n" in rewrite.write + rewrite.instead_of:
        advice = f"{note} Write:\n{rewrite.write}"
    else:
        advice = f"Write `{rewrite.write}` for `{rewrite.instead_of}`. {note}"
    return structs.replace(api, workaround=advice.strip(), rewrite=structs.replace(rewrite, note=note))


def _unusable(place: Name, seen: Observation) -> Api:
    if not seen.rejected:
        doubt = seen.doubt or "No probe could be made that runs in Python."
        return Api(place.kind, "unknown", doubt, (), namespace=place.namespace, title=place.title)
    return Api(
        kind=place.kind,
        status="unsupported",
        reason=seen.rejected.message,
        signatures=(),
        namespace=place.namespace,
        title=place.title,
        message=seen.rejected.message,
        probe=seen.rejected.source,
        evidence="compiled",
    )


def _difference_reasons(differences: list[Difference]) -> list[str]:
    kinds = dict.fromkeys(each.label for each in differences)
    return [f"Differs from Python: {', '.join(kinds)}."] if kinds else []
