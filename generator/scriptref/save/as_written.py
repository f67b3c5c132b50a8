"""The route that scripts a model as it is."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from scriptref.backend import compat, compiler_state
from scriptref.config.trap_patterns import TrapPattern
from scriptref.diagnosis.traps import traps_in
from scriptref.isolation.confinement import confined
from scriptref.save.drafts import Blocked, DraftFile, at
from scriptref.save.number_guards import guard_numbers
from scriptref.save.rare_differences import require_no_rare_difference
from scriptref.save.requests import KnownDifferences
from scriptref.save.runtime.records import Alteration
from scriptref.save.runtime.replacing import Origin
from scriptref.save.specialiser.program import SourceLine
from scriptref.save.specialiser.tape import is_torchs
from scriptref.save.unreached import Unreached
from scriptref.script.errors import parse_error
from scriptref.usercode.calls import ModelCall
from scriptref.usercode.evidence import Evidence, Scope
from scriptref.usercode.sources import Sources, is_installed
from scriptref.usercode.subjects import UserModel

_SEE_LINT = "`scriptref lint` lists every such fault, with what to write."
_IN_PLACE = [
    TrapPattern(
        "syntax.augmented_assignment",
        f"x {sign}= other",
        {"x": "Tensor", "other": "any"},
        "Scripted, `{it}` makes a new tensor, so other names for `{x}` don't see the change.",
        when="is_shared(x)",
    )
    for sign in "&|^"
] + [
    TrapPattern(
        "torch.Tensor.type_as",
        code,
        {"x": "any", "other": "any"},
        "Scripted, `{it}` may be dropped, since `{x}` is taken for a new tensor.",
        when="comes_from(x, 'type_as')",
    )
    for code in (
        *(f"x {sign}= other" for sign in "+-*/"),
        *(f"x.{name}_(...)" for name in ("add", "sub", "mul", "div", "copy", "fill", "zero", "clamp")),
    )
]
"""`lint` doesn't warn of these, since code seldom relies on the change."""

Trials = Callable[[], Sequence[ModelCall]]


def scripted(subject: UserModel, known: KnownDifferences, trials: Trials, file: Path) -> DraftFile:
    """Code that can differ from Python doesn't go this way, even if no input is known on which it does."""
    made, compiled = _compiled(subject)
    files = {each.__code__.co_filename for each in map(inspect.unwrap, compiled) if hasattr(each, "__code__")}

    def place(origin: Origin) -> SourceLine | None:
        name, number = origin
        return SourceLine(name, number) if name and number and name in files and not is_torchs(name) else None

    require_no_rare_difference(subject.model, made, place)
    limits = _require_no_trap(subject, compiled, known, trials)
    guards = guard_numbers(made, place, inlines=True)
    with _explained(), subject.step("saving the model"):
        compat.save(made, str(file))
    return DraftFile("script", file, limits=(*dict.fromkeys(guards.values()), *limits), guards=guards)


def _compiled(subject: UserModel) -> tuple[Any, list[Any]]:
    """The scripted model, and what the compiler has read for it."""
    compiled: list[Any] = []
    with (
        _explained(),
        subject.step("scripting the model"),
        compiler_state.exported(subject.methods.values()),
        compiler_state.fresh_compiler(),
        compiler_state.reading(compiled.append),
    ):
        return compat.script(subject.model), compiled


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as failure:
        error = parse_error(str(failure))
        place = min(error.places, key=lambda each: is_installed(each.file or ""), default=None)
        file, line = (place.file, place.line) if place else (None, None)
        raise Blocked(error.message, file, line, _SEE_LINT) from None


def _require_no_trap(
    subject: UserModel, compiled: list[Any], known: KnownDifferences, trials: Trials
) -> list[Alteration]:
    """In the user's code, and in each installed package that the compiler read.

    The result has a limit for each exported method that may have one, and that no call has run.
    """
    tops = {sys.modules.get(str(each.__module__).partition(".")[0]) for each in compiled}
    homes = (
        Path(next(iter(getattr(each, "__path__", ())), getattr(each, "__file__", None) or "?"))
        for each in tops
    )
    subject = replace(subject, sources=Sources(homes))
    if not any(map(subject.sources.definition, compiled)):
        return []
    scopes = _scopes(subject, compiled, subject.calls, known)
    if _doubt(scopes, known):
        calls = trials()
        with confined():
            scopes = _scopes(subject, compiled, calls, known)
        if doubt := _doubt(scopes, known):
            message = "no call has run this code, and scripted, it can differ from Python"
            raise Blocked(message, *doubt, "Give a call that runs it.")
    unreached = Unreached(scopes, known.apis)
    return [
        at(
            f"No call has verified `{each.definition.node.name}`.",
            each.definition.source.file,
            each.definition.node.lineno,
        )
        for each in scopes
        if each.module is subject.model and compiler_state.is_exported(each.definition.function)
        if not unreached.has_run(each) and unreached.doubtful(each)
    ]


def _scopes(
    subject: UserModel, compiled: list[Any], calls: Sequence[ModelCall], known: KnownDifferences
) -> list[Scope]:
    """With what is seen on these calls. Raises `Blocked` if that shows a trap."""
    evidence = Evidence.of_values(subject, calls)
    scopes = [
        Scope(evidence, definition, getattr(each, "__self__", None))
        for each in compiled
        if (definition := subject.sources.definition(each))
        if not compiler_state.is_left_to_python(definition.function)
    ]
    if trap := next(traps_in(scopes, (*known.traps, *_IN_PLACE)), None):
        raise Blocked(trap.message, trap.source.file, trap.line, _SEE_LINT)
    return scopes


def _doubt(scopes: Sequence[Scope], known: KnownDifferences) -> tuple[str, int] | None:
    """The place of some code that an input can reach, that hasn't run, and that may differ."""
    unreached = Unreached(scopes, known.apis)
    for scope in filter(unreached.has_run, scopes):
        if node := unreached.doubtful(scope):
            return scope.definition.source.file, getattr(node, "lineno", 1)
    return None
