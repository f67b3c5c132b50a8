"""Everything that keeps a model from being scripted, or makes the scripted one differ from Python."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from scriptref.backend import compiler_state
from scriptref.config.trap_patterns import TrapPattern
from scriptref.diagnosis import placing
from scriptref.diagnosis.divergence import first_divergence
from scriptref.diagnosis.faults import Diagnosis, Fault, Reach
from scriptref.diagnosis.ledger import Ledger
from scriptref.diagnosis.parameters import is_autograd
from scriptref.diagnosis.search import FaultSearch
from scriptref.diagnosis.topics import dunder_call, with_topic
from scriptref.diagnosis.traps import traps_in
from scriptref.diagnosis.trial import Trial, absent_methods, try_scripting
from scriptref.script.errors import parse_error
from scriptref.text import shown_path, some_of
from scriptref.usercode.evidence import Evidence, Scope
from scriptref.usercode.outcomes import Parting, first_parting, outcomes
from scriptref.usercode.subjects import UserModel

_NAMES_SHOWN = 8
_REACHES = {"compile": Reach.REFUSED, "save": Reach.COMPILED, None: Reach.RIGHT}


@dataclass(frozen=True, slots=True)
class ScriptDiagnosis(Diagnosis):
    """`trial` is what the real torch did with the untouched code."""

    trial: Trial = field(default_factory=Trial)


def diagnose_scripting(
    evidence: Evidence, traps: Sequence[TrapPattern], file: Path, most: int | None = None
) -> ScriptDiagnosis:
    """With `most`, code that doesn't compile gets about that many errors, and no warning of a trap."""
    subject = evidence.subject
    names = absent_methods(subject)
    absent = [_not_exported(name, subject) for name in names]
    with compiler_state.exported(subject.methods[name] for name in names), compiler_state.fresh_compiler():
        trial = try_scripting(evidence, file)
        ledger = FaultSearch(evidence, most).run() if trial.failed else Ledger(evidence)
        errors = _errors(trial, ledger, evidence) if trial.failed else []
    traps = traps if trial.is_saved or most is None else ()
    drafted = [Scope(evidence, draft.definition) for draft in ledger.drafts.values()]
    scopes = {each.definition.node: each for each in (*drafted, *trial.compiled)}
    compiled = [
        each for each in scopes.values() if not compiler_state.is_left_to_python(each.definition.function)
    ]
    faults = [*absent, *_with_traps(errors, list(traps_in(compiled, traps)))]
    return ScriptDiagnosis(
        faults,
        list(_notes(trial, ledger, evidence)),
        file if trial.is_saved else None,
        judged=frozenset(each.definition for each in scopes.values()),
        unjudged=frozenset(ledger.unjudged),
        trial=trial,
        reach=_REACHES.get(trial.failed, Reach.SAVED),
    )


def _not_exported(name: str, subject: UserModel) -> Fault:
    """Someone who names the method as the model asks about its code, and needn't have marked it yet."""
    message = f"a saved model has `{name}` only if that is marked `@torch.jit.export`"
    fault = Fault("run", *placing.home(subject, name), message, topic="functions.export")
    return replace(fault, severity="warning") if name == subject.entry else fault


def _errors(trial: Trial, ledger: Ledger, evidence: Evidence) -> list[Fault]:
    """At least one, whatever happens."""
    subject, stage = evidence.subject, trial.failed
    assert stage
    faults = ledger.faults
    if stage != "compile":
        # The compiler took the code. Whatever it refused in a draft, only an annotation brought about.
        faults = [replace(each, stage=stage) for each in faults if each.stage == "save" or not each.error]
    if trial.is_saved:
        faults = faults or _at_run_time(trial, evidence)
    unplaced = ledger.unplaced if stage == "compile" else []
    if not faults and not unplaced:
        if trial.error:
            unplaced = [(stage, trial.error)]
        elif trial.parting:
            where = placing.where_changed(trial.parting, evidence)
            faults = [Fault(stage, *where, f"scripted, {describe(trial.parting, subject)}")]
    faults = [
        with_topic(each, subject)
        for each in (*faults, *(placing.placed(*each, evidence) for each in unplaced))
    ]
    if trial.mode is False:
        return [replace(each, message=f"in eval mode: {each.message}") for each in faults]
    return faults


def describe(parting: Parting, subject: UserModel) -> str:
    """The part that differs, and how."""
    if parting.error:
        return f"the call raises: {parse_error(str(parting.error)).message}"
    if parting.part == "result":
        return f"the result {parting.mismatch}"
    if parting.part == "state":
        return f"`{parting.name}` after the call {parting.mismatch}"
    return f"the argument `{placing.argument_name(parting, subject)}` after the call {parting.mismatch}"


def _at_run_time(trial: Trial, evidence: Evidence) -> list[Fault]:
    subject, stage = evidence.subject, trial.failed or "run"
    calls = {fault.node: fault for each in subject.modules if (fault := dunder_call(each, stage, subject))}
    if calls:
        return list(calls.values())
    parted = first_divergence(evidence, trial.mode)
    if parted and trial.error:
        # An error in a branch that Python doesn't take is the fault of the test.
        return [replace(parted, stage="run")] if isinstance(parted.node, ast.If) else []
    return [parted] if parted else []


def _with_traps(errors: list[Fault], traps: list[Fault]) -> list[Fault]:
    """A trap on the line where the results part is the cause of that, and no longer a warning."""
    faults = []
    for error in errors:
        if error.stage in ("run", "result") and not error.topic and isinstance(error.node, ast.stmt):
            here = (each for each in traps if each.source is error.source and each.statement is error.node)
            if sprung := next(here, None):
                traps = [each for each in traps if each is not sprung]
                error = replace(sprung, stage=error.stage, severity="error")
        faults.append(error)
    return faults + [each for each in traps if all(each.node is not error.node for error in errors)]


def _notes(trial: Trial, ledger: Ledger, evidence: Evidence) -> Iterator[str]:
    """What couldn't be judged."""
    subject = evidence.subject
    if trial.failed == "result" and not is_repeatable(trial, evidence):
        yield "Python's own results differ from run to run, so the difference may not be TorchScript's."
    if trial.later and not trial.failed:
        yield (
            f"On a second call of the scripted model, {describe(trial.later, subject)}. "
            "Give the call twice to find the line."
        )
    if trial.is_saved:
        ran = {each.node for each in evidence.called}
        exported = (
            each.definition for each in trial.compiled if compiler_state.is_exported(each.definition.function)
        )
        if subject.calls and (idle := list({each.name: None for each in exported if each.node not in ran})):
            names = some_of(idle, _NAMES_SHOWN)
            yield f"No call runs the exported {names}. Give one with --call to have it compared."
        return
    missed = {
        f"{each.name} ({shown_path(each.source.file)}:{each.node.lineno})": None
        for each in evidence.called
        if each.node not in ledger.drafts
        and not compiler_state.is_left_to_python(each.function)
        and not is_autograd(each)
    }
    if missed:
        names = some_of(list(missed), _NAMES_SHOWN)
        yield f"Python ran code that the compiler didn't reach, so it may hold more faults: {names}."
    if lines := list(dict.fromkeys(f"{shown_path(file)}:{line}" for file, line in ledger.unjudged)):
        advice = "inputs that run them would tell" if subject.calls else "give inputs to have them checked"
        listed = some_of(lines, _NAMES_SHOWN)
        yield f"Some lines have types that depend on an earlier fault; {advice}: {listed}."


def is_repeatable(trial: Trial, evidence: Evidence) -> bool:
    subject, calls = evidence.subject, evidence.subject.calls
    with subject.scratch(trial.mode):
        again = list(outcomes(subject, subject.model, calls, "running the model in Python"))
    return not first_parting(calls, evidence.outcomes[trial.mode][: len(calls)], again)
