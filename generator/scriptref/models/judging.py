"""From what was observed of a model to its verdict."""

from collections.abc import Iterator

from msgspec.structs import replace

from scriptref.models import load_ranges, releases
from scriptref.models.archive.contents import NATIVE_CLASS, Archive
from scriptref.models.criteria import Criteria
from scriptref.models.given import reading_of
from scriptref.models.golden import Entry
from scriptref.models.inspection import UNRESOLVED_CALLS, Inspection, Reading, SideCode
from scriptref.models.load_ranges import Requirement
from scriptref.models.operator_findings import hook_findings, operator_findings
from scriptref.models.origins import Origins
from scriptref.models.records import Bound, Finding, FindingKind, Verdict
from scriptref.models.runtime_findings import device_notes, runtime_findings

LIBRARY_ADVICE = "Load the library that registers it: --library FILE.so, or --import MODULE."
_SCHEMA_ADVICE = f"{LIBRARY_ADVICE} Or give its schema under `schemas` in the target."
_OF_THE_FILE = ("devices", "methods", "refused_bytes")


def judge_entry(path: str, entry: Entry, criteria: Criteria) -> Verdict:
    """A golden entry has only names, so a release can refuse it, but no range of releases can be told."""
    hooks = tuple(SideCode("state_hook", name, None, ()) for name in entry.state_hooks)
    # The entry doesn't say which of its hooks and forks uses which operator.
    inspection = Inspection(tuple(sorted(entry.all_ops)), hooks, tuple(entry.unresolved))
    findings = [*operator_findings(inspection, criteria, None), *hook_findings(inspection, criteria, False)]
    notes = [*_release_notes(criteria)]
    if findings and criteria.target and reading_of(criteria.target) != Reading():
        notes.append(
            f"{criteria.target_name} may not see all of these names. Check the saved model to be sure."
        )
    if criteria.target and (skipped := [key for key in _OF_THE_FILE if getattr(criteria.target, key)]):
        notes.append(f"A golden file doesn't show whether the model meets the target's {', '.join(skipped)}.")
    absent: set[str] = set()
    if criteria.release or not criteria.target:
        release = criteria.judged_release()
        names = entry.all_ops - UNRESOLVED_CALLS - criteria.declared
        # The custom operators that a target lists are its own, and no part of its torch.
        listed = set(filter(releases.is_custom, criteria.target.allowed)) if criteria.target else set()
        absent = {name for name in names - listed if release not in releases.having(name)}
        for name in sorted(absent):
            elsewhere = load_ranges.describe(load_ranges.as_range(releases.having(name)))
            message = f"{name} is not in torch {release}; it is in {elsewhere}."
            findings.append(Finding("does_not_load", message, name, apis=criteria.apis(name)))
        notes.append(
            f"Only names were compared with torch {release}. Check the saved model to learn if it loads."
        )
    return replace(_verdict(path, inspection, findings, absent), ops=entry.ops or (), notes=tuple(notes))


def judge_archive(path: str, archive: Archive, inspection: Inspection, criteria: Criteria) -> Verdict:
    with Origins(archive) as origins:
        return _judge(path, origins, inspection, criteria)


def _judge(path: str, origins: Origins, inspection: Inspection, criteria: Criteria) -> Verdict:
    archive = origins.archive
    needs = load_ranges.requirements(archive, inspection)
    release = criteria.judged_release()
    unmet = _unmet(_not_provided(needs, criteria), inspection, criteria, release)
    advice = load_ranges.tracing_advice(archive, inspection, unmet, release)
    findings = [
        *operator_findings(inspection, criteria, origins),
        *hook_findings(inspection, criteria, True),
        *runtime_findings(origins, inspection, criteria),
        *(_does_not_load(need, release, advice, criteria, origins) for need in unmet),
        *_compile_findings(inspection, criteria, origins, explained=bool(unmet)),
    ]
    operators = {need.call.operator for need in unmet if need.call}
    absent = {name for name in operators if release not in releases.having(name)}
    absent.update(_not_installed(inspection, criteria))
    found = load_ranges.meeting_all(need.met_by for need in needs)
    first, last = load_ranges.ends(needs)
    notes = [
        *_release_notes(criteria),
        *device_notes(origins, criteria.target),
        *_library_notes(archive, inspection),
    ]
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
        devices=tuple(archive.devices),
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
        state_hooks=inspection.state_hooks,
        side_code=tuple(code for code in inspection.side_code if code.kind != "state_hook"),
        findings=tuple(findings),
        judged_ops=tuple(sorted(inspection.judged_ops)),
    )


def _release_notes(criteria: Criteria) -> Iterator[str]:
    if criteria.unmeasured:
        yield (
            f"{criteria.target_name} runs torch {criteria.unmeasured}, which is not a measured release. "
            + (
                f"It is judged as {criteria.release}, the oldest that is, and may load less than that does."
                if criteria.release
                else "Whether that loads the model isn't known."
            )
        )


def _not_provided(needs: list[Requirement], criteria: Criteria) -> list[Requirement]:
    """The requirements that the target's own schemas don't meet."""
    schemas, declared = criteria.target.schemas if criteria.target else (), criteria.declared
    classes = {name for schema in schemas for name in NATIVE_CLASS.findall(schema)}
    return [
        need
        for need in needs
        if need.native_class not in classes and not (need.call and need.call.operator in declared)
    ]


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
        methods=(need.site.method,) if need.site.method else (),
        bound=_bound(need, origins),
    )


def _not_installed(inspection: Inspection, criteria: Criteria) -> list[str]:
    """A schema lets a model compile, but the installed torch needs the library itself to load it."""
    custom = filter(releases.is_custom, inspection.unregistered) if criteria.by_installed else ()
    return sorted({*inspection.unknown, *custom})


def _compile_findings(
    inspection: Inspection, criteria: Criteria, origins: Origins, explained: bool
) -> Iterator[Finding]:
    not_installed = _not_installed(inspection, criteria)
    for operator in not_installed:
        custom = releases.is_custom(operator)
        message = f"{operator} is not registered in the installed torch"
        message += "." if custom else f", nor in any release up to {releases.measured()[-1]}."
        advice = _SCHEMA_ADVICE if criteria.target else LIBRARY_ADVICE
        advice = advice if custom else "Check the model with the torch that saved it."
        sites = inspection.sites.get(operator) or [
            use.site for use in inspection.uses if use.call.operator == operator
        ]
        yield Finding(
            "not_installed", message, operator, tuple(dict.fromkeys(map(origins.place, sites))), advice=advice
        )
    if inspection.failure:
        message = f"It couldn't be inspected: {inspection.failure}."
        yield Finding("uninspected", message, advice=_advice_on_failure(inspection, criteria))
    elif inspection.borrowed and criteria.by_installed and not explained and not not_installed:
        message = f"The installed torch {releases.installed()} can't compile it"
        yield Finding(
            "does_not_load", f"{message}; it lacks {', '.join(inspection.unregistered) or 'an overload'}."
        )


def _advice_on_failure(inspection: Inspection, criteria: Criteria) -> str | None:
    if inspection.unknown_classes:
        return LIBRARY_ADVICE
    if "attribute 'value' is undefined" in str(inspection.failure):
        return "If it went through torch.jit.optimize_for_inference, save it before that step."
    if declared := sorted(criteria.declared.intersection(inspection.ops)):
        return f"Compare the target's schemas for {', '.join(declared)} with the model's calls."
    return None


def _library_notes(archive: Archive, inspection: Inspection) -> Iterator[str]:
    custom = sorted({use.call.operator for use in inspection.uses if releases.is_custom(use.call.operator)})
    classes = (name for name in archive.native_classes() if not releases.naming(name))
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
