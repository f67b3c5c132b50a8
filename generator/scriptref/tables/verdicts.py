"""From what was observed of one API to its status and the reason for it."""

from collections.abc import Iterable

from msgspec import structs

from scriptref.catalog.records import DIFFERENCE_LABELS, Api, Condition, Difference, Rewrite
from scriptref.tables.observations import Name, Observation, rejection_text
from scriptref.tables.rows import UnsupportedModuleRow, WorkaroundRow


def verdict(place: Name, seen: Observation, recorded: Iterable[Difference], audited: bool) -> Api:
    if not seen.signatures:
        return _unusable(place, seen)
    order = list(DIFFERENCE_LABELS)
    differences = sorted((*recorded, *seen.differences), key=lambda each: order.index(each.kind))
    reasons = [*_difference_reasons(differences), *_condition_reasons(seen.conditions)]
    return Api(
        kind=place.kind,
        status="partial" if reasons else "supported",
        reason=" ".join(reasons) or None,
        signatures=seen.signatures,
        rejected_arguments=tuple(sorted({each.argument for each in seen.conditions if each.argument})),
        differences=tuple(differences),
        namespace=place.namespace,
        title=place.title,
        conditions=seen.conditions,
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
    kinds = dict.fromkeys(DIFFERENCE_LABELS[each.kind] for each in differences)
    return [f"Differs from Python: {', '.join(kinds)}."] if kinds else []


def _condition_reasons(conditions: tuple[Condition, ...]) -> list[str]:
    outright = [each for each in conditions if each.text == rejection_text(str(each.argument))]
    names = ", ".join(sorted(str(each.argument) for each in outright))
    listed = [f"TorchScript rejects the argument{'s' * (len(outright) > 1)} {names}."] if outright else []
    return listed + [each.text for each in conditions if each not in outright]
