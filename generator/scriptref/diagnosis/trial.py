"""What the real torch does with the untouched code, when it scripts it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scriptref.backend import compiler_state
from scriptref.backend.routes import SCRIPT, Carried, Stopped, carry
from scriptref.diagnosis.faults import FaultStage
from scriptref.script.errors import CompilerError, parse_error
from scriptref.usercode.evidence import Evidence, Scope
from scriptref.usercode.outcomes import Parting, first_parting, outcomes
from scriptref.usercode.subjects import Mode, UserModel


@dataclass(slots=True)
class Trial:
    """`failed` is the stage that the model didn't pass, in `mode`. `compiled` are the user's functions.

    `later` is how the model differs when the calls are made a second time.
    """

    failed: FaultStage | None = None
    error: CompilerError | None = None
    parting: Parting | None = None
    mode: Mode = None
    later: Parting | None = None
    compiled: list[Scope] = field(default_factory=list)

    @property
    def is_saved(self) -> bool:
        return self.failed not in ("compile", "save")


def try_scripting(evidence: Evidence, file: Path) -> Trial:
    """Script the model, save it in `file` and load it. In each mode, compare what that does with Python."""
    subject, trial = evidence.subject, Trial()

    def note(function: Any) -> None:
        if definition := subject.sources.definition(function):
            trial.compiled.append(Scope(evidence, definition, getattr(function, "__self__", None)))

    with subject.scratch(), subject.step("scripting the model"), compiler_state.reading(note):
        carried = carry(subject.model, SCRIPT, file=file)
    if isinstance(carried, Stopped):
        trial.failed = "compile" if carried.stage == "compile" else "save"
        trial.error = parse_error(str(carried.error))
        return trial
    count = len(subject.calls)
    for mode in subject.modes if count else ():
        model = carried.loaded if mode is None else carried.load_again().eval()
        expected = evidence.outcomes[mode]
        got = list(outcomes(subject, model, subject.calls * 2, "running the scripted model"))
        if parting := first_parting(subject.calls, expected[:count], got[:count]):
            trial.parting, trial.mode = parting, mode
            trial.failed = "run" if parting.error else "result"
            trial.error = parse_error(str(parting.error)) if parting.error else None
            break
        trial.later = trial.later or first_parting(subject.calls, expected[count:], got[count:])
    return trial


def absent_methods(subject: UserModel) -> list[str]:
    """The methods that are asked about, and that scripting leaves out since nothing exports or calls them."""
    unmarked = [name for name, each in subject.methods.items() if not compiler_state.is_exported(each)]
    if not unmarked:
        return []
    with subject.scratch(), subject.step("scripting the model"), compiler_state.fresh_compiler():
        carried = carry(subject.model, SCRIPT)
    if isinstance(carried, Carried):
        return [name for name in unmarked if not hasattr(carried.loaded, name)]
    classes = filter(None, map(subject.sources.class_definition, type(subject.model).__mro__))
    used = {name for source, _ in classes for name in unmarked if source.attributes[name]}
    return [name for name in unmarked if name not in used]
