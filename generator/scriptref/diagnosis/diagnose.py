"""Everything that is wrong with one version of the subject."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from torch import nn

from scriptref.backend import compiler_state
from scriptref.config.trap_patterns import TrapPattern
from scriptref.diagnosis.divergence import first_divergence
from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.ledger import Ledger
from scriptref.diagnosis.parameters import is_autograd
from scriptref.diagnosis.search import FaultSearch
from scriptref.diagnosis.topics import dunder_call, with_cause
from scriptref.diagnosis.traps import traps_in
from scriptref.diagnosis.trial import Trial, difference_in_service, try_scripting
from scriptref.lint.records import Stage
from scriptref.lint.wording import shown_path
from scriptref.script.errors import CompilerError
from scriptref.usercode.construction import constructor_call
from scriptref.usercode.evidence import Evidence, Scope, noting_calls
from scriptref.usercode.loading import users_code
from scriptref.usercode.sources import UserFile, UserFunction
from scriptref.usercode.subjects import LintSubject
from scriptref.usercode.value_types import difference

_NAMES_SHOWN = 8


@dataclass(frozen=True, slots=True)
class Diagnosis:
    trial: Trial
    faults: list[Fault]
    notes: list[str] = field(default_factory=list)

    @property
    def errors(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.severity == "error"]


def diagnose(subject: LintSubject, traps: Sequence[TrapPattern] = ()) -> Diagnosis:
    """The verdict is that of the compiler as it stands, so the caller sees to it that it is unspoiled."""
    called: list[UserFunction] = []
    mode = ", in training mode" * bool(getattr(subject.model, "training", False))
    with (
        users_code(f"it fails in Python{mode}", subject.sources),
        subject.scratch(),
        noting_calls(subject, called),
    ):
        expected = subject.results(subject.model, "running the model in Python")
    trial = try_scripting(subject, expected)
    if trial.failed and subject.modules:
        # The compiler reads the code of both modes.
        with (
            subject.scratch(not subject.model.training),
            noting_calls(subject, called),
            suppress(Exception, SystemExit),
        ):
            subject.results(subject.model, "running the model in Python")
    evidence = Evidence(subject, called)
    evidence.watch()
    # Of code that passes, all that is wanted is which functions it has, and a run has told that.
    ledger = FaultSearch(evidence).run() if trial.failed or not called else Ledger(evidence)
    notes = _gaps(ledger, evidence) if trial.failed in ("compile", "save") else []
    errors = _errors(trial, ledger, evidence) if trial.failed else []
    if trial.failed == "result" and not _is_repeatable(subject, expected):
        notes.append(
            "Python's own results differ from run to run, so the difference may not be TorchScript's."
        )
    if not trial.failed and subject.inputs and (differs := difference_in_service(subject, trial.archive)):
        when = "In eval mode or on a second call" if subject.modules else "On a second call"
        notes.append(f"{when}, the scripted result {differs}. Lint it in that way to find the line.")
    compiled = [draft.definition for draft in ledger.drafts.values()] or called
    scopes = [
        Scope(evidence, each) for each in compiled if not compiler_state.is_left_to_python(each.function)
    ]
    faults = _with_traps(errors, list(traps_in(scopes, traps)))
    return Diagnosis(trial, sorted(faults, key=lambda each: (each.source.file, each.line)), notes)


def _errors(trial: Trial, ledger: Ledger, evidence: Evidence) -> list[Fault]:
    """At least one, whatever happens."""
    subject, stage = evidence.subject, trial.failed
    assert stage
    faults = ledger.faults
    if stage != "compile":
        # The compiler took the code. Whatever it refused in a draft, only an annotation brought about.
        faults = [replace(each, stage=stage) for each in faults if each.stage == "save" or not each.error]
    if stage in ("run", "result"):
        faults = faults or _at_run_time(trial, evidence)
    error = trial.error
    unplaced = ledger.unplaced if stage == "compile" else []
    if not faults and not unplaced:
        unplaced = [(stage, error)] if error else []
        if not error:
            faults = [Fault(stage, *home(subject), f"scripted, the result {trial.difference}")]
    faults += [_placed(*each, evidence) for each in unplaced]
    return [with_cause(fault, subject) for fault in faults]


def _at_run_time(trial: Trial, evidence: Evidence) -> list[Fault]:
    subject = evidence.subject
    calls = {
        fault.node: fault for each in subject.modules if (fault := dunder_call(each, trial.failed, subject))
    }
    if calls:
        return list(calls.values())
    parted = first_divergence(evidence)
    if parted and trial.error:
        # An error in a branch that Python doesn't take is the fault of the test.
        return [replace(parted, stage="run")] if isinstance(parted.node, ast.If) else []
    return [parted] if parted else []


def _placed(stage: Stage, error: CompilerError, evidence: Evidence) -> Fault:
    """At the user's nearest line in an error about the untouched code, or else at the subject's own."""
    subject = evidence.subject
    for place in filter(None, (error.location, *error.callers)):
        if source := subject.sources.get(place.file or ""):
            nodes = [each for each in source.parents if getattr(each, "lineno", None) == place.line]
            if nodes:
                function = source.around(nodes[0], ast.FunctionDef)
                scope = next(
                    (Scope(evidence, each) for each in evidence.called if each.node is function), None
                )
                return Fault(stage, source, nodes[0], error.message, scope, error=error)
    source, node = home(subject)
    if isinstance(node, ast.FunctionDef) and (named := re.search(r"for argument '(\w+)'", error.message)):
        node = next((each for each in node.args.args if each.arg == named[1]), node)
    return Fault(stage, source, node, error.message, error=error)


def home(subject: LintSubject) -> tuple[UserFile, ast.AST]:
    """Where the subject is defined. One that has no source of the user's gets an empty file."""
    model, sources = subject.model, subject.sources
    if found := sources.definition(getattr(model, "forward", model)):
        return found.source, found.node
    made = constructor_call(model, subject) if isinstance(model, nn.Module) else None
    nowhere = UserFile(subject.origin, [""])
    return made or sources.class_definition(type(model)) or (nowhere, nowhere.tree)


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


def _is_repeatable(subject: LintSubject, expected: list[Any]) -> bool:
    with users_code("it fails in Python", subject.sources), subject.scratch():
        return not difference(expected, subject.results(subject.model, "running the model in Python"))


def _gaps(ledger: Ledger, evidence: Evidence) -> list[str]:
    """What the search couldn't judge."""
    notes = []
    missed = [
        each
        for each in evidence.called
        if each.node not in ledger.drafts
        and not compiler_state.is_left_to_python(each.function)
        and not is_autograd(each)
    ]
    names = {f"{each.name} ({shown_path(each.source.file)}:{each.node.lineno})": None for each in missed}
    if names:
        notes.append(
            f"Python ran code that the compiler didn't reach, so it may hold more faults: {_some(names)}."
        )
    if lines := {f"{shown_path(file)}:{line}": None for file, line in ledger.unjudged}:
        advice = (
            "inputs that run them would tell"
            if evidence.subject.inputs
            else "give inputs to have them checked"
        )
        notes.append(f"Some lines have types that depend on an earlier fault; {advice}: {_some(lines)}.")
    return notes


def _some(names: dict[str, None]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(list(names)[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
