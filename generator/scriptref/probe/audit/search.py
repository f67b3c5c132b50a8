"""Run every case both ways, and keep the smallest one for each API and kind of difference."""

import gc
import signal
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from types import FrameType
from typing import Any

from msgspec import structs

from scriptref.catalog.records import Api, Difference, DifferenceKind, Parameter
from scriptref.config.rows import DifferenceRow
from scriptref.errors import InputError
from scriptref.isolation.host import Progress
from scriptref.isolation.jobs import Lost
from scriptref.isolation.workers import Workers
from scriptref.probe import claims, compat, results
from scriptref.probe.audit import edges, opinfo
from scriptref.probe.audit.records import Audit, AuditRequest
from scriptref.probe.calls import Call, by_position
from scriptref.probe.compiler import Compiled, Compiler
from scriptref.probe.names import is_pythons
from scriptref.probe.samples import SMALLEST_FIRST, with_shape
from scriptref.probe.session import Session, open_session
from scriptref.probe.snippets import Snippet
from scriptref.probe.types import example_of, type_of

TIMEOUT = 20.0
EAGER_CPU_SECONDS = 0.02
CONFIRMED_FROM = 6
"""How many of the smallest cases are tried again for one finding."""


@dataclass(frozen=True, slots=True)
class _Ran:
    """A case that both sides ran. It `worked` if Python gave a result."""

    worked: bool
    kind: DifferenceKind | None


_Key = tuple[str, DifferenceKind, bool]


def _key(api: str, kind: DifferenceKind, inputs: Iterable[str]) -> _Key:
    """What makes two findings one. Most of `str` differs outside ASCII, which would hide the rest."""
    return api, kind, all(each.isascii() and "\\xa" not in each for each in inputs)


class _TooSlow(BaseException):
    """Python itself needs too long, as for `math.factorial(2**62)`."""


def search(request: AuditRequest, progress: Progress) -> Audit:
    with Workers(partial(open_session, request.config), TIMEOUT, progress) as workers:
        intended = {row.api for row in workers.context.tables.differences if row.intended}
        cases = list(
            _cases(workers, {name: api for name, api in request.apis.items() if name not in intended})
        )
        gc.freeze()
        outcomes = workers.map(_run, cases, 4000, tries=1).results()
        suspects: dict[_Key, list[DifferenceRow]] = defaultdict(list)
        for case, outcome in zip(cases, outcomes, strict=True):
            crashed = isinstance(outcome, Lost) and outcome.cause in ("crashed", "overran")
            if kind := "kills_process" if crashed else isinstance(outcome, _Ran) and outcome.kind:
                suspects[_key(case.api, kind, case.inputs.values())].append(case)
        known = {
            _key(name, each.kind, dict(each.inputs).values())
            for name, api in request.apis.items()
            for each in api.differences
        }
        # A case outside ASCII is no news if the API differs in the same way inside it.
        known |= {(api, kind, False) for api, kind, in_ascii in known | suspects.keys() if in_ascii}
        new = {
            key: sorted(rows, key=_size)[:CONFIRMED_FROM]
            for key, rows in suspects.items()
            if key not in known
        }
        findings = _confirmed(new, workers)
    ran = [
        case.api for case, each in zip(cases, outcomes, strict=True) if isinstance(each, _Ran) and each.worked
    ]
    calls = sum(isinstance(each, _Ran) for each in outcomes)
    return Audit(tuple(sorted(set(ran))), calls, len(suspects.keys() & known), findings)


def _cases(workers: Workers[Session], apis: Mapping[str, Api]) -> Iterator[DifferenceRow]:
    by_edges = {name for name in apis if _is_pythons(name) or name.endswith("__")}
    sampled = apis.keys() - by_edges
    callables = {name for name in sampled if apis[name].kind != "property"}
    try:
        count = len(compat.op_infos()) if any(name.startswith("torch.") for name in sampled) else 0
    except ImportError as error:
        raise InputError(f"the audit needs scriptref's `audit` extra: {error}") from error
    for pending in (
        workers.map(partial(_op_info_cases, callables), range(count), 200),
        workers.map(_made_up, [(name, apis[name]) for name in sorted(sampled)], 200),
        workers.map(_edge_cases, [(name, apis[name]) for name in sorted(by_edges)], 200),
    ):
        for rows in pending.results():
            yield from () if isinstance(rows, Lost) else rows


def _op_info_cases(usable: set[str], index: int, work: Session) -> list[DifferenceRow]:
    return opinfo.cases(compat.op_infos()[index], usable)


def _edge_cases(named: tuple[str, Api], work: Session) -> list[DifferenceRow]:
    """Python's own operations take microseconds, so one that doesn't is soon taken for a hang."""
    cases = edges.cases(*named, work.subjects.get(named[0]))
    return [structs.replace(case, hangs="torch" not in "".join(case.inputs.values())) for case in cases]


def _is_pythons(name: str) -> bool:
    return is_pythons(name) or name.startswith("syntax.")


def _made_up(named: tuple[str, Api], work: Session) -> list[DifferenceRow]:
    """Cases for each signature, on the first made-up values that Python takes.

    An argument given by position can reach another overload, and an optional one can be ignored.
    """
    subject, api, rows = work.subjects[named[0]], named[1], []
    for signature in api.signatures:
        whole = Call(subject, signature.parameters, subject.receiver)
        if whole.probe() != signature.probe or not (found := work.samples.for_call(whole, SMALLEST_FIRST)):
            continue
        least, values = found
        known = dict(zip((name for name, _ in least.variables()), values, strict=True))
        given = {each.name for each in least.parameters}
        optional = [
            each for each in whole.parameters if each.name not in given and each.kind != "positional_only"
        ]
        calls = [
            least,
            least.taking(by_position(least.parameters)),
            *(least.taking([*least.parameters, each]) for each in optional),
        ]
        for call in dict.fromkeys(calls):
            inputs = {
                name: known.get(name) or _other_than_default(call.parameters[-1])
                for name, _ in call.variables()
            }
            if all(inputs.values()):
                rows.append(DifferenceRow(api=subject.name, code=call.expression(), inputs=inputs))
    return rows


def _other_than_default(parameter: Parameter) -> str:
    others = {"True": "False", "1": "2", "0.5": "0.25", "torch.float32": "torch.float64"}
    example = example_of(parameter.type) or ""
    example = example and with_shape(example, (2,))
    return others.get(example, example) if example in (parameter.default, "torch.float32") else example


def _run(case: DifferenceRow, work: Session) -> _Ran | None:
    return _runner(work.compiler).run(case)


class _Runner:
    """Runs cases in a worker, compiling each probe once."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler = compiler
        self.compiled: dict[str, Any] = {}

    def run(self, case: DifferenceRow) -> _Ran | None:
        """None for a case that doesn't compile, isn't valid Python, or doesn't give the same result twice."""
        if not self.compiled:
            compat.fill_uninitialised_memory()
            signal.signal(signal.SIGPROF, _interrupt)
        snippet = Snippet.of(case, self.compiler)
        if snippet.source not in self.compiled:
            # The string frontend knows calls, but not all of Python's syntax.
            quick = not (case.setup or case.api.startswith("syntax.") or " for " in case.code)
            self.compiled[snippet.source] = (
                self.compiler.compile(snippet.source) if quick else snippet.compile()
            )
        compiled = self.compiled[snippet.source]
        by_edges = _is_pythons(case.api)
        if not isinstance(compiled, Compiled) or not (eager := _eager(snippet, by_edges)):
            return None
        if isinstance(eager.error, MemoryError) or (not by_edges and isinstance(eager.error, TypeError)):
            return None
        kind = results.difference(eager, snippet.run(compiled))
        if kind and results.difference(eager, snippet.run()):
            return None
        return _Ran(not eager.error, None if _is_overflow(case, eager.value) else kind)


_runner = cache(_Runner)


def _eager(snippet: Snippet, by_edges: bool) -> results.Result | None:
    signal.setitimer(signal.ITIMER_PROF, EAGER_CPU_SECONDS if by_edges else 0)
    try:
        return snippet.run()
    except _TooSlow:
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise _TooSlow


def _is_overflow(case: DifferenceRow, value: object) -> bool:
    """That arithmetic operators work on 64-bit ints is a rule, stated once."""
    if isinstance(value, tuple | list | dict):
        return any(
            _is_overflow(case, each) for each in (value.values() if isinstance(value, dict) else value)
        )
    return case.api.startswith("syntax.") and type(value) is int and value.bit_length() > 63


def _size(row: DifferenceRow) -> tuple[int, int]:
    """Prefer ordinary values, and then a short row."""
    text = row.code + "".join(row.inputs.values())
    return sum(map(text.count, ("nan", "inf", "**6", "e308", "zeros", "''", "complex"))), len(text)


def _confirmed(
    suspects: Mapping[_Key, list[DifferenceRow]], workers: Workers[Session]
) -> tuple[tuple[DifferenceRow, Difference], ...]:
    """The cases that a build would publish, and that give the same in two separate workers."""
    rows = [structs.replace(row, hangs=False) for each in suspects.values() for row in each]

    def replay(step: int) -> list[Difference | Lost | None]:
        found = workers.map(claims.difference, rows[::step], 200).results()
        return claims.with_fatal_differences(rows[::step], found, workers)[::step]

    first, second = replay(1), replay(-1)
    findings: dict[_Key, tuple[DifferenceRow, Difference]] = {}
    for row, found, again in zip(rows, first, second, strict=True):
        if isinstance(found, Difference) and found == again:
            findings.setdefault(
                _key(row.api, found.kind, row.inputs.values()),
                (_plainly(row, workers.context.compiler), found),
            )
    return tuple(findings[key] for key in sorted(findings.keys() & suspects.keys()))


def _plainly(row: DifferenceRow, compiler: Compiler) -> DifferenceRow:
    """The row without the annotations that its values make needless."""
    inputs = {}
    for key, expression in row.inputs.items():
        name, _, annotation = key.partition(": ")
        try:
            needless = type_of(compiler.evaluate(expression)) == annotation
        except InputError:
            needless = False
        inputs[name if needless else key] = expression
    return structs.replace(row, inputs=inputs)
