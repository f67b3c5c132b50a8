"""Record one call of the model, in one phase of its state."""

import traceback
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from scriptref.save.heap import HeapState, Pristine
from scriptref.save.specialiser.branching import FAILURES, Flow, changed_cells
from scriptref.save.specialiser.callees import Callees
from scriptref.save.specialiser.chance import Chance
from scriptref.save.specialiser.entering import Entrances
from scriptref.save.specialiser.holdings import Holding, Holdings
from scriptref.save.specialiser.interception import intercepting
from scriptref.save.specialiser.lessons import Lessons, StartOver, Unwritable
from scriptref.save.specialiser.lifts import Lifts
from scriptref.save.specialiser.phases import KeptState, Phase, places_in
from scriptref.save.specialiser.program import Assignment, Block, Branching, FileGuard, SourceLine
from scriptref.save.specialiser.results import spelled
from scriptref.save.specialiser.signatures import Arguments, FileMethod
from scriptref.save.specialiser.strays import Strays
from scriptref.save.specialiser.structures import grown_lists
from scriptref.save.specialiser.tape import Tape, is_plumbing, is_torchs
from scriptref.save.specialiser.tensors import Tensors, kind_test, memory
from scriptref.usercode.calls import ModelCall, seed
from scriptref.usercode.subjects import UserModel

_MOST_PHASES, _MOST_WAYS = 24, 16


@dataclass(slots=True)
class Recording:
    """It is for the calls that pass `entry`. `results` are the types that it returns."""

    entry: list[FileGuard]
    block: Block
    results: list[str]
    choices: list[bool]
    phase: Phase


@dataclass(slots=True)
class Recorder:
    """`phases` are those found so far, and `phase` is the attribute with the number of the present one."""

    subject: UserModel
    pristine: Pristine
    lessons: Lessons
    entrances: Entrances
    keeps_control: bool
    holdings: Holdings
    state: KeptState = field(init=False)
    phases: list[Phase] = field(default_factory=list)
    phase: str = field(init=False)

    def __post_init__(self) -> None:
        self.pristine.restore()
        self.state = KeptState(dict(self.lessons.state), self.pristine, places_in(self.subject.model))
        self.phase = self.holdings.of_state("phase", Holding(0, "int"))
        tensors = Tensors(Tape(self.lessons, SourceLine(self.subject.origin, 1), False), Holdings({}))
        self.phases.append(self.state.first(tensors, self.holdings))

    def number_of(self, phase: Phase, line: SourceLine) -> int:
        keys = [[each.key for each in known] for known in self.phases]
        if (key := [each.key for each in phase]) in keys:
            return keys.index(key)
        if len(keys) == _MOST_PHASES:
            changing = [
                self.state.name_of(cell) for n, cell in enumerate(self.state.cells) if key[n] != keys[-1][n]
            ]
            message = f"`{changing[0]}` grows or changes its type with each call"
            raise Unwritable(message, line, "Keep that state in tensors, numbers, or a list of one of those.")
        self.phases.append(phase)
        return len(keys)

    def record(self, method: FileMethod, call: ModelCall, phase: Phase) -> Recording:
        """Where a decision couldn't be kept as a branch, the rest of the call is recorded for each way."""
        ways = [_MOST_WAYS]

        def explored(forced: Sequence[bool]) -> Recording:
            own = self._record(method, call, phase, forced)
            others = {}
            for place, each in enumerate(own.block):
                if (
                    isinstance(each, FileGuard)
                    and (each.choice or 0) >= len(forced)
                    and each.choice is not None
                    and ways[0]
                ):
                    ways[0] -= 1
                    try:
                        others[place] = explored([*own.choices[: each.choice], not own.choices[each.choice]])
                    except Unwritable:
                        continue
            for place in sorted(others, reverse=True):
                # A way that no call of the user's may take shouldn't cost the result its plain type.
                if len(self.subject.calls) > 1 or set(others[place].results) <= set(own.results):
                    _graft(own, others[place], place)
            return own

        return explored(())

    def _record(self, method: FileMethod, call: ModelCall, phase: Phase, forced: Sequence[bool]) -> Recording:
        lessons, known = self.lessons, self.lessons.count
        self.pristine.restore()
        tape = Tape(lessons, method.line, self.keeps_control, forced)
        tensors = Tensors(tape, self.holdings)
        tensors.arrays = [each for each in self.pristine.streams.values() if type(each).__name__ == "ndarray"]
        arguments = Arguments(tensors)
        try:
            with self.subject.step("writing the model as TorchScript"):
                code, kind, after = self._run(method, call, phase, tensors, arguments)
        except FAILURES as error:
            self._learn_from(error, tape, known)
            if lessons.count > known:
                raise StartOver from None
            raise _explained(error, tape) from None
        finally:
            tape.is_open = False
        if lessons.count > known:
            raise StartOver
        tape.assign(str(self.number_of(after, method.line)), target=self.phase)
        tape.assign(f"return {code}", True, "")
        tensors.fold()
        entry = [
            FileGuard(test, "decision", f"takes only calls in which {words}", method.line, is_of_call=True)
            for test, words in arguments.tests
        ]
        for (origin, aspect), (line, is_tested) in tensors.asked.items():
            tensor, name = arguments.inputs[origin]
            test, words = kind_test(origin, tensor, aspect)
            entry.append(
                FileGuard(
                    test,
                    "tested kind" if is_tested else "kind",
                    f"takes only calls in which `{name}` {words}",
                    line,
                )
            )
        return Recording(entry, tape.top, [kind], tape.choices, after)

    def _run(
        self, method: FileMethod, call: ModelCall, phase: Phase, tensors: Tensors, arguments: Arguments
    ) -> tuple[str, str, Phase]:
        model, tape, given = self.subject.model, tensors.tape, method.arguments_of(call)
        values = {
            each.name: arguments.symbolic(each.name, given[each.name], each.type, each.name)
            for each in method.parameters
        }
        read = self.state.enter(phase, tensors, arguments)
        seed(call.seed)
        chance, flow = Chance(tape, self.pristine), Flow(tensors, [model])
        strays, before = (
            Strays(tape, self.pristine),
            {name: HeapState([each]) for name, each in values.items()},
        )
        way = flow.imagining() if tape.is_imagining else nullcontext()
        lifts = Lifts(flow, chance, strays)
        with self.entrances.open(lifts, Callees(lifts, chance, strays)), intercepting(tensors), way:
            result = method.with_arguments(call, values).make(model)
        if tape.failure:
            raise tape.failure
        chance.require_none_unseen()
        for name, state in before.items():
            if changed_cells(state):
                self.lessons.changed_arguments.setdefault(name, method.line)
        for cell in self.pristine.changed():
            found = grown_lists(cell, self.pristine)
            if found and not any(self.lessons.state.get(each) is None for each in found):
                continue
            self.lessons.state |= found or {cell: self.lessons.state.get(cell)}
        self.lessons.written.update(map(memory, self.pristine.written()))
        return *spelled(result, tensors), self.state.leave(tensors, read)

    def _learn_from(self, error: BaseException, tape: Tape, known: int) -> None:
        """Code may fail only because it got a symbol. Each remedy is tried when the one before has failed."""
        lessons = self.lessons
        if isinstance(error, TypeError) and tape.unhashed:
            lessons.hashed.add(tape.unhashed)
        trace = traceback.walk_tb(error.__traceback__)
        frames = [(frame, number) for frame, number in trace if not is_plumbing(frame.f_code.co_filename)]
        if not isinstance(error, Exception):
            return
        if frames and frames[-1][0].f_code.co_name != "<module>":
            lessons.interpreted.add(frames[-1][0].f_code)
        if lessons.count > known or tape.is_imagining:
            return
        line = SourceLine(frames[-1][0].f_code.co_filename, frames[-1][1]) if frames else None
        if line and line not in lessons.plain:
            lessons.plain.add(line)
        elif not self.keeps_control:
            lessons.fixes_sizes = True


def _explained(error: BaseException, tape: Tape) -> Unwritable:
    if isinstance(error, Unwritable):
        return error
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not is_plumbing(each.filename)]
    last = next((each for each in reversed(frames) if not is_torchs(each.filename)), None)
    line = SourceLine(last.filename, last.lineno or 1) if last else tape.home
    return Unwritable(
        f"it fails when its sizes and numbers are symbols: {type(error).__name__}: {error}", line
    )


def _graft(own: Recording, other: Recording, place: int) -> None:
    """Both are the same up to the guard at `place`, where they decide otherwise."""
    guard, opposite = own.block[place], other.block[place : place + 1]
    if not (
        isinstance(guard, FileGuard) and opposite and getattr(opposite[0], "choice", None) == guard.choice
    ):
        return
    for first, second in zip(own.block[:place], other.block, strict=False):
        if isinstance(first, Assignment) and getattr(second, "constant", None) is None:
            first.constant = None
    own.block[place:] = [Branching(guard.test, own.block[place + 1 :], other.block[place + 1 :], guard.line)]
    own.entry += [each for each in other.entry if each.test not in {known.test for known in own.entry}]
    own.results += other.results
