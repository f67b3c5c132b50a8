"""The routes that write TorchScript for one object: with its branches and loops, or as a guarded trace."""

import inspect
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import CodeType

from torch.nn.utils import parametrize

from scriptref.backend import compat, compiler_state
from scriptref.diagnosis.placing import home
from scriptref.save.drafts import Blocked, DraftFile, at
from scriptref.save.heap import Pristine
from scriptref.save.number_guards import guard_numbers
from scriptref.save.records import TakenRoute
from scriptref.save.runtime.records import Alteration
from scriptref.save.specialiser.assembling import Assembler
from scriptref.save.specialiser.lessons import Unwritable
from scriptref.save.specialiser.program import (
    ALL_GUARDS,
    Assignment,
    Branching,
    FileGuard,
    GuardKind,
    Repetition,
    SourceLine,
    names_read,
)
from scriptref.save.specialiser.specialising import Specialised, specialise
from scriptref.save.specialiser.tape import is_torchs
from scriptref.script.errors import parse_error
from scriptref.text import some_of
from scriptref.usercode.sources import is_installed
from scriptref.usercode.subjects import UserModel

_NAMES_SHOWN = 6


def line_of(subject: UserModel, method: str) -> SourceLine:
    """Where it is defined, also in an installed package. For a layer of torch's, where the user builds it."""
    code = getattr(inspect.unwrap(getattr(subject.model, method, subject.model)), "__code__", None)
    source, node = home(subject, method)
    is_librarys = code and is_installed(code.co_filename) and not is_torchs(code.co_filename)
    if code and (is_librarys or not hasattr(node, "lineno")):
        return SourceLine(code.co_filename, code.co_firstlineno)
    return SourceLine(source.file, getattr(node, "lineno", 1))


@dataclass(frozen=True, slots=True)
class Specialiser:
    """`called` are the user's own functions.

    `droppable` are the sets of guards that a runtime may do without.
    """

    subject: UserModel
    pristine: Pristine
    called: Collection[CodeType]
    droppable: tuple[Collection[GuardKind], ...] = ()

    def written(self, keeps_control: bool, keeps_settings: bool) -> Specialised:
        homes = {each.method: line_of(self.subject, each.method) for each in self.subject.calls}
        try:
            return specialise(self.subject, self.pristine, self.called, homes, keeps_control, keeps_settings)
        except Unwritable as error:
            raise Blocked(error.message, error.line.file, error.line.number, error.fix) from error

    def draft(self, file: Path, keeps_control: bool, keeps_settings: bool) -> DraftFile:
        return self._saved(self.written(keeps_control, keeps_settings), file, keeps_control, ())

    def _saved(
        self, whole: Specialised, file: Path, keeps_control: bool, dropped: Collection[GuardKind]
    ) -> DraftFile:
        subject, written = self.subject, whole.with_only(set(ALL_GUARDS).difference(dropped))
        name = getattr(subject.model, "__name__", type(subject.model).__name__)
        try:
            with subject.step("compiling the specialised model"), compiler_state.fresh_compiler():
                module, lines = Assembler(name if name.isidentifier() else "Model", written).module()
                of_numbers = guard_numbers(module, lambda origin: lines[(origin[1] or 1) - 1], inlines=False)
                compat.save(module, str(file))
        except RuntimeError as error:
            line = whole.methods[0].method.line
            raise Blocked(
                f"torch refuses the code that was written for it: {parse_error(str(error)).message}",
                line.file,
                line.number,
            ) from None
        guards = [each for each in whole.statements if isinstance(each, FileGuard)]
        limits = {each.error: _limit(each, each.kind not in dropped) for each in guards}
        return DraftFile(
            _route(whole, keeps_control),
            file,
            tuple(dict.fromkeys(_changes(whole, subject))),
            (
                *dict.fromkeys(limits[each.error] for each in guards if each.kind != "check"),
                *dict.fromkeys(of_numbers.values()),
                *_left_out(whole),
                *_unseen_changes(whole),
            ),
            limits | of_numbers,
            frozenset((each.method.name, name) for each in whole.methods for name in each.method.dropped),
            changes_containers=bool(whole.changed_arguments),
            may_refuse=any(each.kind == "handler" for each in guards),
            operators=_operators(whole),
            with_fewer_guards=tuple(
                partial(self._saved, whole, file.with_stem(f"{file.stem}-{number}"), keeps_control, kinds)
                for number, kinds in enumerate(() if dropped else self.droppable)
                if any(each.kind in kinds for each in guards)
            ),
        )


def _route(written: Specialised, keeps_control: bool) -> TakenRoute:
    statements = written.statements
    if not keeps_control:
        return "trace"
    if not any(
        isinstance(each, FileGuard) and each.kind == "decision" and not each.is_of_call for each in statements
    ):
        return "script"
    return (
        "mixed"
        if any(isinstance(each, Branching | Repetition) for each in statements) or kept_state(written)
        else "trace"
    )


def _operators(written: Specialised) -> dict[str, tuple[str, int]]:
    """The first line of the model's code that each operator comes from."""
    return {
        f"aten::{name}": (each.line.file, each.line.number)
        for each in reversed(written.statements)
        if isinstance(each, Assignment)
        for name in re.findall(r"_aten\.(\w+)", each.code)
    }


def _limit(guard: FileGuard, is_guarded: bool) -> Alteration:
    ending = "" if is_guarded else " Nothing guards that: on another input it may be wrong, and not raise."
    ending += " To keep another kind of call, give one too." * guard.is_of_call
    return at(f"It {guard.message}.{ending}", guard.line.file, guard.line.number)


def _left_out(written: Specialised) -> Iterator[Alteration]:
    for method in (each.method for each in written.methods if each.method.dropped):
        names = some_of([f"`{each}`" for each in method.dropped], _NAMES_SHOWN)
        yield at(
            f"`{method.name}` doesn't take {names}. To keep a parameter, give a call that passes it.",
            method.line.file,
            method.line.number,
        )


def _unseen_changes(written: Specialised) -> Iterator[Alteration]:
    for name, line in written.changed_arguments.items():
        message = f"A caller doesn't see its changes to `{name}`, since torch copies a list or a dict."
        yield at(f"{message} Nothing guards that.", line.file, line.number)


def kept_state(written: Specialised) -> list[str]:
    """The attributes that one call leaves for the next."""
    read = {name for each in written.methods for name in names_read(each.body)}
    return list(
        dict.fromkeys(
            each.state for mark, each in written.holdings.all.items() if each.state and mark in read
        )
    )


def _changes(written: Specialised, subject: UserModel) -> Iterator[Alteration]:
    for each in written.methods:
        message = (
            f"`{each.method.name}` is written anew for this object, "
            "with its settings and eval mode as constants."
        )
        yield at(message, each.method.line.file, each.method.line.number)
    for statement in written.statements:
        if isinstance(statement, Branching | Repetition):
            kind = "A loop" if isinstance(statement, Repetition) else "A branch"
            yield at(f"{kind} that the inputs decide is kept.", statement.line.file, statement.line.number)
    if kept := kept_state(written):
        yield Alteration(
            f"It keeps {some_of([f'`{each}`' for each in kept], _NAMES_SHOWN)} from call to call."
        )
    hooked = [
        name or "the model"
        for name, module in (subject.model.named_modules() if subject.modules else ())
        if parametrize.is_parametrized(module)
        or any(hasattr(hook, "compute_weight") for hook in module._forward_pre_hooks.values())
    ]
    assignments = [each for each in written.statements if isinstance(each, Assignment)]
    is_left = any("_weight_norm(" in each.code and each.constant is None for each in assignments)
    if hooked and not is_left and any(each.constant is not None for each in assignments):
        yield Alteration(
            f"The weights that {some_of([f'`{each}`' for each in hooked], _NAMES_SHOWN)} "
            "compute on each call are folded into constants."
        )
