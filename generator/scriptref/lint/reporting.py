"""From what was found to a report: the catalog names each cause, and `check` judges the saved model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from scriptref.catalog import Catalog, Target
from scriptref.catalog.errors.explaining import explain
from scriptref.config.settings import Config
from scriptref.lint.records import LintFinding, LintReport
from scriptref.lint.requests import Examination, Unnamed
from scriptref.lint.wording import shown_path
from scriptref.models.checking import check
from scriptref.models.records import Place
from scriptref.models.releases import require_measured
from scriptref.models.settings import find_target, open_catalog


@dataclass(frozen=True, slots=True)
class Deployment:
    """What the saved model is judged against, in the terms of `check`."""

    target: Target | str | Path | None = None
    torch: str | None = None
    catalog: Catalog | str | Path | None = None
    config: Config | None = None

    @property
    def is_asked(self) -> bool:
        return self.target is not None or self.torch is not None

    def validate(self) -> None:
        """Refuse an unknown target or release now, since a model that doesn't save is never judged."""
        if self.target is not None:
            find_target(self.target, open_catalog(self.catalog), self.config)
        if self.torch is not None:
            require_measured(self.torch)


def report_of(examination: Examination, catalog: Catalog, deployment: Deployment) -> LintReport:
    report = LintReport(
        examination.ok, named(examination.found, catalog), examination.notes, examination.tracing
    )
    if not deployment.is_asked:
        return report
    if not (saved := examination.saved):
        return replace(
            report, notes=(*report.notes, "No target or release can judge the model until it saves.")
        )
    (verdict,) = check(
        [saved],
        target=deployment.target,
        torch=deployment.torch,
        catalog=deployment.catalog,
        config=deployment.config,
    ).models
    findings = [
        LintFinding("error", "target", file, line, entry, each.message, code=code, fix=each.advice or "")
        for each in verdict.findings
        for entry in [each.operator if each.operator in catalog.operators else None]
        for file, line, code in dict.fromkeys(_users_lines(each.places)) or [(*examination.home, "")]
    ]
    notes = (*report.notes, *verdict.notes, *filter(None, [verdict.error]))
    return replace(report, findings=(*report.findings, *findings), notes=notes, accepted=verdict.ok)


def _users_lines(places: Iterable[Place]) -> Iterator[tuple[str, int, str]]:
    for place in (each.called_from or each for each in places):
        if place.file and place.line and "site-packages" not in place.file and Path(place.file).is_file():
            yield shown_path(place.file), place.line, place.code or ""


def named(found: Iterable[Unnamed], catalog: Catalog) -> tuple[LintFinding, ...]:
    """A warning stands only if the catalog has its entry, which is the proof that this torch has the trap."""
    findings = (_named(each, catalog) for each in found)
    return tuple(dict.fromkeys(each for each in findings if each.entry or each.severity == "error"))


def _named(unnamed: Unnamed, catalog: Catalog) -> LintFinding:
    finding = unnamed.finding
    if topic := catalog.topics.get(finding.entry or ""):
        return replace(finding, cause=topic.cause, fix=topic.fix)
    api = catalog.apis.get(finding.entry or "")
    if api and (traps := [each for each in api.differences if each.weight == "trap"]):
        advice = f"`scriptref show {finding.entry}` has examples, and what to write."
        return replace(finding, cause=traps[0].note if len(traps) == 1 else "", fix=advice)
    if finding.severity == "warning":
        return finding
    if unnamed.error and (matches := explain(unnamed.error, catalog)):
        return replace(finding, entry=matches[0].entry, cause=matches[0].cause, fix=matches[0].fix)
    return replace(finding, entry=None, message=unnamed.said or finding.message)
