"""Run one case both ways, in a worker."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from types import FrameType

from msgspec import structs

from scriptref.backend import compat
from scriptref.probe import results
from scriptref.probe.audit.records import Case, Outcome
from scriptref.probe.audit.written import CALLS_TO_OPTIMISE
from scriptref.probe.compiler import Compiled
from scriptref.probe.names import is_pythons
from scriptref.probe.observations import Rejected
from scriptref.probe.session import Session
from scriptref.probe.snippets import Snippet

EAGER_CPU_SECONDS = 0.02


@dataclass(frozen=True, slots=True)
class Ran:
    """A case that both sides tried. It `worked` if it compiled, and Python gave a result."""

    worked: bool
    outcomes: tuple[Outcome, ...]


class _TooSlow(BaseException):
    """Python itself needs too long, as for `math.factorial(2**62)`."""


def is_language(name: str) -> bool:
    return is_pythons(name) or name.startswith("syntax.")


def run(case: Case, work: Session) -> Ran | None:
    """None for a case that isn't valid Python, or doesn't give the same result twice."""
    _prepare()
    snippet = Snippet.of(case.row, work.compiler)
    on_edges = not case.label and is_language(case.row.api)
    if on_edges:
        # Only the call is timed.
        work.compiler.load(snippet.source)
    try:
        with _interrupted(on_edges):
            eager = snippet.run()
    except _TooSlow:
        return None
    invalid = Exception if case.label else MemoryError if on_edges else (MemoryError, TypeError)
    if isinstance(eager.error, invalid):
        return None
    is_new = snippet.source not in _compiled
    if is_new or snippet.is_module:
        _compiled[snippet.source] = (
            work.compiler.compile(snippet.source) if case.is_call else snippet.compile()
        )
    compiled = _compiled[snippet.source]
    if isinstance(compiled, Rejected):
        # A gradient's arithmetic is no part of the call, and may be what was rejected.
        return Ran(False, ("rejected",)) if case.label and not case.row.gradients else None
    script = snippet.run(compiled)
    try:
        kind = results.difference(eager, script)
        if kind and results.difference(eager, snippet.run()):
            return None
    except (IndexError, RuntimeError):
        # torch doesn't check a sparse tensor made of made-up values, and then can't read it.
        return None
    outcomes: list[Outcome] = [kind] if kind and not _is_overflow(case, eager.value) else []
    if case.label and not case.is_call and is_new and not _is_overflow(case, eager.value):
        outcomes += _later_outcomes(snippet, compiled)
    return Ran(not eager.error, tuple(dict.fromkeys(outcomes)))


def _later_outcomes(snippet: Snippet, compiled: Compiled) -> Iterator[Outcome]:
    """What goes wrong in saving and loading, or once the graph is optimised."""
    loaded = snippet.load_again(snippet.compile() if snippet.is_module else compiled)
    if isinstance(loaded, Rejected):
        yield "rejected"
    elif kind := results.difference(snippet.run(), snippet.run(loaded)):
        yield kind
    # A module has state, and has been called once more than its twin in Python would be.
    if not snippet.is_module:
        again = Snippet.of(structs.replace(snippet.row, calls=CALLS_TO_OPTIMISE - 1), snippet.compiler)
        if kind := results.difference(snippet.run(), again.run(compiled)):
            yield kind


_compiled: dict[str, Compiled | Rejected] = {}


@cache
def _prepare() -> None:
    compat.fill_uninitialised_memory()
    if hasattr(signal, "setitimer"):
        signal.signal(signal.SIGPROF, _interrupt)


@contextmanager
def _interrupted(wanted: bool) -> Iterator[None]:
    """Where there is no such timer, a slow case costs its worker's timeout."""
    if not wanted or not hasattr(signal, "setitimer"):
        yield
        return
    signal.setitimer(signal.ITIMER_PROF, EAGER_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise _TooSlow


def _is_overflow(case: Case, value: object) -> bool:
    """That arithmetic operators work on 64-bit ints is a rule, stated once."""
    if isinstance(value, tuple | list | dict):
        return any(
            _is_overflow(case, each) for each in (value.values() if isinstance(value, dict) else value)
        )
    return case.row.api.startswith("syntax.") and type(value) is int and value.bit_length() > 63
