"""A report of `check`, for people."""

from collections.abc import Iterator

from scriptref.cli.model_options import one_line
from scriptref.models import releases
from scriptref.models.load_ranges import describe as describe_range
from scriptref.validate import Bound, Finding, Place, Report, Verdict

MAX_PLACES = 3
MAX_APIS = 6


def describe(report: Report) -> str:
    judged = [model for model in report.models if not model.error]
    criteria = [report.target, report.torch and f"torch {report.torch}"]
    against = " and ".join(filter(None, criteria)) or f"the installed torch {releases.installed()}"
    lines = [line for model in judged for line in _model(model, against)]
    if judged and len(report.models) > 1:
        passed = sum(model.ok for model in judged)
        unread = len(report.models) - len(judged)
        lines.append(
            f"{passed} passed, {len(judged) - passed} refused"
            + (f", {unread} unreadable." if unread else ".")
        )
    if any(model.loads_on for model in judged):
        measured = releases.measured()
        lines.append(
            f"Ranges are about loading, not running. Measured releases: {measured[0]} to {measured[-1]}."
        )
    return "\n".join(map(one_line, lines))


def _model(model: Verdict, against: str) -> Iterator[str]:
    count = f"{len(model.ops)} operator{'' if len(model.ops) == 1 else 's'}"
    yield f"{model.path}: ok for {against} ({count})" if model.ok else f"{model.path}: REFUSED for {against}"
    for finding in model.findings:
        yield from _finding(finding)
    for advice in dict.fromkeys(finding.advice for finding in model.findings if finding.advice):
        yield f"  Advice: {advice}"
    for hook in model.state_hooks:
        yield f"  State hook {hook.name}" + (f": {', '.join(hook.ops)}" if hook.ops else "")
    inspected = not any(finding.kind in ("uninspected", "not_installed") for finding in model.findings)
    if inspected and (model.loads_on or model.first_set_by):
        yield f"  Loads on {describe_range(model.loads_on)}."
        explained = [finding.message for finding in model.findings if finding.kind == "does_not_load"]
        for bound in (model.first_set_by, model.last_set_by):
            if bound and not any(message.startswith(bound.what) for message in explained):
                yield from _bound(bound)
    yield from (f"  {note}" for note in model.notes)


def _finding(finding: Finding) -> Iterator[str]:
    yield f"  {finding.message}"
    for place in finding.places[:MAX_PLACES]:
        yield from _place(place, "    ")
    if len(finding.places) > MAX_PLACES:
        yield "    and elsewhere"
    if finding.apis:
        more = len(finding.apis) - MAX_APIS
        yield f"    produced by {', '.join(finding.apis[:MAX_APIS])}" + (
            f" and {more} more" if more > 0 else ""
        )


def _bound(bound: Bound) -> Iterator[str]:
    yield f"    {bound.what} loads on {describe_range(bound.releases)}"
    yield from _place(bound.place, "      ")


def _place(place: Place, indent: str) -> Iterator[str]:
    module = (
        None
        if place.module is None
        else f"in submodule {place.module}"
        if place.module
        else "in the top module"
    )
    if where := ", ".join(filter(None, [module, place.file and f"at {place.file}:{place.line}"])):
        yield f"{indent}{where}"
    if place.code:
        yield f"{indent}  {place.code}"
    if caller := place.called_from:
        yield f"{indent}called from {caller.file}:{caller.line}"
        yield f"{indent}  {caller.code}"
