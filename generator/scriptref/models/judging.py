"""From what was observed of a model to its verdict."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from scriptref.catalog import Catalog, Target
from scriptref.catalog.producers import by_directness
from scriptref.models import load_ranges, releases
from scriptref.models.archive.contents import Archive
from scriptref.models.golden import Entry
from scriptref.models.inspection import UNRESOLVED_CALLS, Inspection, SideCode
from scriptref.models.load_ranges import Requirement
from scriptref.models.origins import Origins
from scriptref.models.records import Bound, Finding, FindingKind, Place, Verdict

LIBRARY_ADVICE = "Load the library that registers it: --library FILE.so, or --import MODULE."
_SIDE_CODE = {"state_hook": "the state hook", "forward_hook": "the forward hook", "fork": "a fork in"}


@dataclass(frozen=True, slots=True)
class Criteria:
    """What a model is judged by. With neither a target nor a release, that is the installed torch."""

    target: Target | None
    target_name: str | None
    release: str | None
    catalog: Catalog | None

    @property
    def by_installed(self) -> bool:
        return self.target is None and self.release is None

    def judged_release(self) -> str:
        return self.release or releases.nearest_measured(releases.installed())

    def apis(self, operator: str) -> tuple[str, ...]:
        """The APIs that produce an operator, the most direct first."""
        in_catalog = self.catalog.operators.get(operator) if self.catalog else None
        return by_directness(
            operator, in_catalog.apis if in_catalog else releases.apis(operator), self.catalog
        )


def judge_entry(path: str, entry: Entry, criteria: Criteria) -> Verdict:
    """A golden entry has only names, so a release can refuse it, but no range of releases can be told."""
    hooks = tuple(SideCode("state_hook", name, None, ()) for name in entry.state_hooks)
    inspection = Inspection(entry.ops or (), hooks, tuple(entry.unresolved))
    findings = list(_target_findings(inspection, entry.all_ops, criteria, None))
    if criteria.target and not criteria.release:
        return _verdict(path, inspection, findings, set())
    release = criteria.judged_release()
    absent = {name for name in entry.all_ops - UNRESOLVED_CALLS if release not in releases.having(name)}
    for name in sorted(absent):
        elsewhere = load_ranges.describe(load_ranges.as_range(releases.having(name)))
        message = f"{name} is not in torch {release}; it is in {elsewhere}."
        findings.append(Finding("does_not_load", message, name, apis=criteria.apis(name)))
    note = f"Only names were compared with torch {release}. Check the saved model to learn if it loads."
    return replace(_verdict(path, inspection, findings, absent), notes=(note,))


def judge_archive(path: str, archive: Archive, inspection: Inspection, criteria: Criteria) -> Verdict:
    origins = Origins(archive)
    needs = load_ranges.requirements(archive, inspection)
    release = criteria.judged_release()
    unmet = _unmet(needs, inspection, criteria, release)
    advice = load_ranges.tracing_advice(archive, inspection, unmet, release)
    findings = [
        *_target_findings(inspection, inspection.all_ops, criteria, origins),
        *(_does_not_load(need, release, advice, criteria, origins) for need in unmet),
        *_compile_findings(inspection, criteria, origins, explained=bool(unmet)),
    ]
    operators = {need.call.operator for need in unmet if need.call}
    absent = {name for name in operators if release not in releases.having(name)}.union(inspection.unknown)
    found = load_ranges.meeting_all(need.met_by for need in needs)
    first, last = load_ranges.ends(needs)
    notes = [*_library_notes(archive, inspection)]
    if inspection.borrowed and inspection.complete and not criteria.by_installed:
        notes.append(f"The installed torch {releases.installed()} can't load it.")
    if found and not advice and (older := _release_before(found)):
        blocking = [need for need in needs if older not in need.met_by]
        notes += filter(None, [load_ranges.tracing_advice(archive, inspection, blocking, older)])
    return replace(
        _verdict(path, inspection, findings, absent),
        loads_on=load_ranges.as_range(found) if inspection.complete else None,
        first_set_by=first and _bound(first, origins),
        last_set_by=last and _bound(last, origins),
        notes=tuple(notes),
    )


def _verdict(path: str, inspection: Inspection, findings: list[Finding], absent: set[str]) -> Verdict:
    """`absent` are the operators that the release lacks. Like those off a list, they are unrecognised."""

    def named(kind: FindingKind) -> set[str]:
        return {finding.operator for finding in findings if finding.kind == kind and finding.operator}

    forbidden = named("forbidden")
    return Verdict(
        path,
        ok=not findings,
        ops=inspection.ops,
        forbidden=tuple(sorted(forbidden)),
        unrecognised=tuple(sorted((named("unrecognised") | named("unresolved_call") | absent) - forbidden)),
        state_hooks=tuple(code for code in inspection.side_code if code.kind == "state_hook"),
        side_code=tuple(code for code in inspection.side_code if code.kind != "state_hook"),
        findings=tuple(findings),
    )


def _target_findings(
    inspection: Inspection, operators: set[str], criteria: Criteria, origins: Origins | None
) -> Iterator[Finding]:
    target, name = criteria.target, criteria.target_name
    allowed = set(target.allowed) if target else operators
    for operator in sorted(operators):
        kind: FindingKind
        if target and operator in target.forbidden:
            kind, message = (
                "forbidden",
                f"{operator} is forbidden by {name}. {target.forbidden[operator]}".strip(),
            )
        elif operator in inspection.unresolved:
            kind, message = (
                "unresolved_call",
                f"{operator} survives inlining, so what it runs can't be inspected.",
            )
        elif operator not in allowed:
            kind, message = "unrecognised", f"{operator} is not on the list of {name}."
        else:
            continue
        places = _places(inspection, operator, origins)
        yield Finding(
            kind,
            message + _only_in_side_code(inspection, operator),
            operator,
            places,
            criteria.apis(operator),
        )
    if target and target.refuses_state_hooks:
        for hook in inspection.side_code:
            if hook.kind == "state_hook":
                message = (
                    f"{hook.name} is a state hook, which {name} refuses, since loading or saving runs it."
                )
                quantized = ".quantized." in hook.name
                advice = (
                    "Freeze the model before saving it: that drops the hooks of quantized modules."
                    if quantized
                    else None
                )
                yield Finding(
                    "state_hook", message, None, (Place(hook.module),) if origins else (), advice=advice
                )


def _only_in_side_code(inspection: Inspection, operator: str) -> str:
    users = [code for code in inspection.side_code if operator in code.ops]
    if operator in inspection.ops or not users:
        return ""
    return f" It is used by {_SIDE_CODE[users[0].kind]} {users[0].name}."


def _unmet(
    needs: list[Requirement], inspection: Inspection, criteria: Criteria, release: str
) -> list[Requirement]:
    if criteria.release is None:
        compiled_here = not inspection.borrowed and not inspection.failure
        if compiled_here:
            # The installed torch has compiled all the code itself. It has seen none of the tensors.
            needs = [need for need in needs if need.stored and criteria.by_installed]
        elif not criteria.by_installed and not inspection.failure:
            needs = []
    return [need for need in needs if release not in need.met_by and not _is_unknown(need, inspection)]


def _is_unknown(need: Requirement, inspection: Inspection) -> bool:
    return need.call is not None and need.call.operator in inspection.unknown


def _does_not_load(
    need: Requirement, release: str, advice: str | None, criteria: Criteria, origins: Origins
) -> Finding:
    operator = need.call.operator if need.call else None
    apis = criteria.apis(operator) if operator else ()
    return Finding(
        "does_not_load",
        load_ranges.why_unmet(need, release),
        operator,
        (origins.place(need.site),),
        apis,
        advice,
    )


def _compile_findings(
    inspection: Inspection, criteria: Criteria, origins: Origins, explained: bool
) -> Iterator[Finding]:
    for operator in inspection.unknown:
        custom = releases.is_custom(operator)
        message = f"{operator} is not registered in the installed torch"
        message += "." if custom else f", nor in any release up to {releases.measured()[-1]}."
        advice = LIBRARY_ADVICE if custom else "Check the model with the torch that saved it."
        sites = inspection.sites.get(operator) or [
            use.site for use in inspection.uses if use.call.operator == operator
        ]
        yield Finding(
            "not_installed", message, operator, tuple(dict.fromkeys(map(origins.place, sites))), advice=advice
        )
    if inspection.failure:
        advice_on_class = LIBRARY_ADVICE if "torch.classes." in inspection.failure else None
        yield Finding(
            "uninspected", f"It couldn't be inspected: {inspection.failure}.", advice=advice_on_class
        )
    elif inspection.borrowed and criteria.by_installed and not explained and not inspection.unknown:
        message = f"The installed torch {releases.installed()} can't compile it"
        yield Finding(
            "does_not_load", f"{message}; it lacks {', '.join(inspection.unregistered) or 'an overload'}."
        )


def _places(inspection: Inspection, operator: str, origins: Origins | None) -> tuple[Place, ...]:
    places = map(origins.place, inspection.sites.get(operator, ())) if origins else ()
    return tuple(dict.fromkeys(places))


def _library_notes(archive: Archive, inspection: Inspection) -> Iterator[str]:
    custom = sorted({use.call.operator for use in inspection.uses if releases.is_custom(use.call.operator)})
    classes = (name for name in load_ranges.native_classes(archive) if not releases.naming(name))
    custom += sorted(name.removeprefix("__torch__.") for name in classes)
    if custom and inspection.complete:
        yield f"It loads only where a library registers {', '.join(custom)}."


def _release_before(found: frozenset[str]) -> str | None:
    measured = releases.measured()
    index = min(map(measured.index, found))
    return measured[index - 1] if index else None


def _bound(need: Requirement, origins: Origins) -> Bound:
    operator = need.call.operator if need.call else None
    return Bound(need.what, operator, load_ranges.as_range(need.met_by), origins.place(need.site))
