"""The methods of the file: a recording for each kind of call in each phase, and the choice between them."""

import math
import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from types import CodeType
from typing import Any

import torch

from scriptref.save.heap import Pristine
from scriptref.save.specialiser.chance import USE_TORCH
from scriptref.save.specialiser.entering import Entrances
from scriptref.save.specialiser.holdings import Holdings
from scriptref.save.specialiser.lessons import Lessons, StartOver, Unrepeatable, Unwritable
from scriptref.save.specialiser.phases import places_in
from scriptref.save.specialiser.program import (
    ALL_GUARDS,
    ATTRIBUTE,
    Assignment,
    Block,
    Branching,
    FileGuard,
    GuardKind,
    SourceLine,
    lines_of,
    names_read,
    pruned,
    walk,
)
from scriptref.save.specialiser.recording import Recorder, Recording
from scriptref.save.specialiser.signatures import FileMethod, file_method
from scriptref.save.specialiser.structures import flatten
from scriptref.usercode.calls import ModelCall
from scriptref.usercode.subjects import UserModel

_MOST_STARTS, _MOST_FLAGS = 200, 6


@dataclass(frozen=True, slots=True)
class WrittenMethod:
    method: FileMethod
    result: str
    body: Block


@dataclass(frozen=True, slots=True)
class Specialised:
    methods: tuple[WrittenMethod, ...]
    holdings: Holdings
    changed_arguments: Mapping[str, SourceLine]

    @property
    def statements(self) -> list[Any]:
        return [each for written in self.methods for each in walk(written.body)]

    def with_only(self, guards: Collection[GuardKind]) -> "Specialised":
        bodies = _without_dead_state([each.body for each in self.methods], guards)
        return replace(
            self,
            methods=tuple(replace(each, body=body) for each, body in zip(self.methods, bodies, strict=True)),
        )


def specialise(
    subject: UserModel,
    pristine: Pristine,
    called: Collection[CodeType],
    homes: Mapping[str, SourceLine],
    keeps_control: bool,
    keeps_settings: bool,
) -> Specialised:
    """`called` are the user's own functions, and `homes` has the line of each method. Raises `Unwritable`."""
    model, lessons, entrances = subject.model, Lessons(set(called)), Entrances(subject.sources)

    def method(name: str) -> FileMethod:
        calls = [each for each in subject.calls if each.method == name]
        return file_method(getattr(model, name, model), calls, homes[name], keeps_settings, lessons.typed)

    places = places_in(model)
    paths = {
        id(value): (*places[id(cell.container)], cell.key)
        for cell, value in pristine.cells()
        if id(cell.container) in places and isinstance(value, torch.Tensor)
    }
    end = time.monotonic() + (subject.seconds or math.inf)
    try:
        for _ in takewhile(lambda _: time.monotonic() < end, range(_MOST_STARTS)):
            try:
                methods = {name: method(name) for name in homes}
                recorder = Recorder(subject, pristine, lessons, entrances, keeps_control, Holdings(paths))
                return _written(recorder, methods, _recordings(recorder, methods))
            except StartOver:
                continue
    finally:
        pristine.restore()
    fix = "Give a longer --timeout." * (time.monotonic() >= end)
    raise Unwritable("its code runs otherwise each time that it is recorded", next(iter(homes.values())), fix)


def _kind_of(method: FileMethod, call: ModelCall) -> object:
    """The same for the calls that one recording serves."""
    form, leaves = flatten(method.arguments_of(call), lambda value: type(value) is bool)
    return method.name, form, [(each.dim(), each.dtype) for each in leaves if isinstance(each, torch.Tensor)]


def _recordings(
    recorder: Recorder, methods: Mapping[str, FileMethod]
) -> dict[tuple[int, int], tuple[str, Recording]]:
    """By the number of the kind of call, and of the phase. The user's calls must work, in their order."""
    kinds: list[object] = []
    calls: list[ModelCall] = []
    found: dict[tuple[int, int], tuple[str, Recording]] = {}

    def number(call: ModelCall) -> int:
        if (kind := _kind_of(methods[call.method], call)) not in kinds:
            kinds.append(kind)
            calls.append(call)
        return kinds.index(kind)

    phase = recorder.phases[0]
    for call in recorder.subject.calls:
        key = number(call), recorder.number_of(phase, methods[call.method].line)
        if key not in found or recorder.state.cells:
            recorded = recorder.record(methods[call.method], call, phase)
            phase = recorded.phase
            found.setdefault(key, (call.method, recorded))
    results = {
        name: {kind for own, each in found.values() if own == name for kind in each.results}
        for name in methods
    }
    given = len(calls)
    for call in [turned for each in calls for turned in methods[each.method].with_flags_turned(each)][
        :_MOST_FLAGS
    ]:
        number(call)
    for place, phase in enumerate(recorder.phases):
        for kind, call in enumerate(calls):
            if (kind, place) in found:
                continue
            try:
                recorded = recorder.record(methods[call.method], call, phase)
            except Unwritable:
                if _follows_itself(recorder, found, kind, place):
                    raise
                continue
            # A flag that nobody asked for shouldn't cost the result its plain type.
            if kind < given or results[call.method].issuperset(recorded.results):
                found[kind, place] = call.method, recorded
    return found


def _follows_itself(
    recorder: Recorder, found: Mapping[tuple[int, int], tuple[str, Recording]], kind: int, place: int
) -> bool:
    """Whether this is the user's first call, made again and again. A file that can't do that is of no use."""
    own = [each for (number, _), (_, each) in found.items() if number == kind == 0]
    is_only_method = len({name for name, _ in found.values()}) == 1
    return is_only_method and any(recorder.number_of(each.phase, SourceLine("", 0)) == place for each in own)


def _written(
    recorder: Recorder,
    methods: Mapping[str, FileMethod],
    found: Mapping[tuple[int, int], tuple[str, Recording]],
) -> Specialised:
    blocks = _without_dead_state([[*each.entry, *each.block] for _, each in found.values()], ALL_GUARDS)
    texts: dict[int, set[str]] = {}
    for (kind, _), block in zip(found, blocks, strict=True):
        lines = lines_of(
            block, lambda held: held if isinstance(held, str) else recorder.holdings.of_constant(held)
        )
        texts.setdefault(kind, set()).add("\n".join(text for text, _ in lines))
    is_complete = len(found) == len(texts) * len(recorder.phases)
    has_phases = not is_complete or any(len(each) > 1 for each in texts.values())
    written = []
    for name, method in methods.items():
        own = {
            key: each
            for key, (called, each) in found.items()
            if called == name and (has_phases or not key[1])
        }
        variants = [
            (
                [
                    FileGuard(
                        f"{recorder.phase} == {place}",
                        "check" if is_complete else "decision",
                        "takes this call only after other calls",
                        method.line,
                    )
                ]
                * has_phases
                + each.entry,
                each.block,
            )
            for (_, place), each in own.items()
        ]
        results = {kind for each in own.values() for kind in each.results}
        written.append(
            WrittenMethod(method, results.pop() if len(results) == 1 else "Any", _chosen(variants))
        )
    specialised = Specialised(
        tuple(written), recorder.holdings, recorder.lessons.changed_arguments
    ).with_only(ALL_GUARDS)
    if faulty := next(
        (each for each in specialised.statements if isinstance(each, Assignment) and each.fault), None
    ):
        raise Unrepeatable(faulty.fault, faulty.line, USE_TORCH)
    return specialised


def _chosen(variants: Sequence[tuple[list[FileGuard], Block]]) -> Block:
    """Code that runs the variant whose tests a call passes. Where they part on a test, that is a branch."""
    (tests, block), *others = variants
    if not tests or not others:
        return [*tests, *block]
    first, (subject, value) = tests[0], _parts(tests[0])
    answers = [
        next((_parts(each)[1] for each in own if _parts(each)[0] == subject), None) for own, _ in variants
    ]
    untested = [([each for each in own if _parts(each)[0] != subject], code) for own, code in variants]
    # One that doesn't ask about this serves on both sides.
    passing = [each for each, answer in zip(untested, answers, strict=True) if answer in (value, None)]
    is_settled = value in ("True", "False", "None", "not None") or first.kind == "check"
    failing = [
        rest if is_settled and len(set(answers) - {None, value}) == 1 else whole
        for whole, rest, answer in zip(variants, untested, answers, strict=True)
        if answer != value
    ]
    if not failing:
        return [first, *_chosen(passing)]
    return [Branching(first.test, _chosen(passing), _chosen(failing), first.line)]


def _parts(test: FileGuard) -> tuple[str, str]:
    """What a test of a call is about, and the value that it wants there."""
    subject, _, value = re.split("( == | is )", test.test, maxsplit=1)
    return subject, value


def _without_dead_state(blocks: Sequence[Block], guards: Collection[GuardKind]) -> list[Block]:
    """Leave out the writes to attributes that nothing reads, and all that only they need."""
    read: set[str] = set()
    while True:
        kept = [pruned(block, read, guards) for block in blocks]
        now = {name for block in kept for name in names_read(block) if name.startswith(ATTRIBUTE)}
        if now == read:
            return kept
        read = now
