"""Make a draft pass `check`, for a target or a release."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scriptref.isolation.serving import step
from scriptref.models.records import Finding
from scriptref.save.drafts import Blocked, DraftFile, at
from scriptref.save.requests import Terms
from scriptref.save.runtime.fitting import fit
from scriptref.save.runtime.records import Alteration, Fitted
from scriptref.save.specialiser.program import ALL_GUARDS, GuardKind
from scriptref.usercode.calls import ModelCall

_RAISING = "prim::RaiseException"
_NOT_SOURCE = ("code/", "<")
_GO_UNGUARDED = "Give --unguarded, if you can keep your inputs within that limit."


def droppable_guards(terms: Terms) -> tuple[frozenset[GuardKind], ...]:
    """A check only repeats one of Python's errors, and a host that states its call fixes ranks and dtypes."""
    if not terms.criteria:
        return ()
    target = terms.criteria.target
    free: frozenset[GuardKind] = frozenset({"check", "kind", "handler"})
    if target and target.calls:
        free |= {"tested kind"}
    return (free, frozenset(ALL_GUARDS)) if terms.unguarded else (free,)


def fitted(draft: DraftFile, terms: Terms, calls: Sequence[ModelCall]) -> tuple[DraftFile, bool]:
    """The file that passes, and whether that lacks some guards. Raises `Blocked` if none does."""
    assert terms.criteria
    makers = (lambda: draft, *draft.with_fewer_guards)
    for make in makers:
        plain = make()
        out = plain.file.with_stem(f"{plain.file.stem}-fitted")
        copies = [each.copy() for each in calls]
        examples = [(each.method, each.arguments, dict(each.keywords)) for each in copies]
        # The model's own checks go only after our guards, whose limits then say so.
        unguarded = terms.unguarded and make is makers[-1]
        with step("fitting the file to the runtime", None):
            found = fit(
                plain.file, out, terms.criteria, examples=examples, rows=terms.rows, unguarded=unguarded
            )
        if found.verdict.ok:
            changes = (*plain.changes, *_in_source(found.changes, plain))
            limits = (*plain.limits, *_in_source(found.limits, plain))
            is_altered = bool(found.changes)
            return replace(
                plain,
                file=out,
                changes=changes,
                limits=limits,
                rounds_otherwise=is_altered,
                may_refuse=plain.may_refuse or bool(found.limits),
            ), plain is not draft
    blocked = Blocked("")
    blocked.causes = list(dict.fromkeys(_causes(found, plain)))
    raise blocked


def _in_source(items: Sequence[Alteration], draft: DraftFile) -> list[Alteration]:
    """A line of the code that was written for the model becomes the model's first line with that operator."""

    def placed(item: Alteration) -> Alteration:
        if not (item.file or "").startswith(_NOT_SOURCE):
            return at(item.message, item.file, item.line)
        named = re.search(r"\w+::\w+", item.message)
        return at(item.message, *draft.operators.get(named[0] if named else "", (None, None)))

    return list(dict.fromkeys(map(placed, items)))


def _causes(found: Fitted, draft: DraftFile) -> Iterator[tuple[str, str | None, int | None, str]]:
    findings = found.verdict.findings
    for each in findings:
        if each.operator == _RAISING and draft.guards:
            for limit in (
                limit
                for limit in draft.limits
                if limit in draft.guards.values() and "Nothing guards" not in limit.message
            ):
                yield (
                    f"the runtime has no operators to guard a limit. {limit.message}",
                    limit.file,
                    limit.line,
                    _GO_UNGUARDED,
                )
        else:
            yield each.message, *_place(each, draft), _fix(each, found)


def _place(finding: Finding, draft: DraftFile) -> tuple[str | None, int | None]:
    places = (each.called_from or each for each in finding.places)
    known = ((each.file, each.line) for each in places if each.file and not each.file.startswith(_NOT_SOURCE))
    return draft.operators.get(str(finding.operator)) or next(known, (None, None))


def _fix(finding: Finding, found: Fitted) -> str:
    if finding.kind == "signature" and found.wrapper:
        return f"Save it inside a wrapper such as this:\n{found.wrapper}"
    if finding.operator == _RAISING:
        return (
            "Give --unguarded to leave out the checks, if your inputs always pass them. Each becomes a limit."
        )
    if finding.kind == "does_not_load":
        # The advice of `check` is to freeze it, which has been tried.
        return "Write it with operators that this release has, or load it with a later one."
    alternatives = (line for each in finding.alternatives for line in each.lines())
    return "\n".join([finding.advice or finding.no_rewrite or "", *alternatives]).strip()
