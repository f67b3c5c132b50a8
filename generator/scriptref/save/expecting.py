"""What the original does on the user's calls and on others like them, in series that each start afresh."""

import inspect
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import _VF

from scriptref.backend.compiler_state import replaced
from scriptref.isolation.confinement import Confined, confined
from scriptref.isolation.rations import Overdue, rationed
from scriptref.save.heap import Pristine
from scriptref.save.trials import OF_ANOTHER_DTYPE, Trial, in_turn, trials_like, trials_near
from scriptref.usercode.calls import ModelCall, seed
from scriptref.usercode.loading import users_code
from scriptref.usercode.outcomes import CallOutcome, frozen
from scriptref.usercode.subjects import UserModel

GIVEN = "your calls"
_MOST_TRIALS = 150
_LONGEST_SERIES = 300


@dataclass(frozen=True, slots=True)
class Effort:
    """After the `least` number, trials stop when they have taken the original so many `seconds`."""

    least: int
    seconds: float


BRIEF, THOROUGH = Effort(7, 0.5), Effort(12, 10.0)


@dataclass(frozen=True, slots=True)
class Expected:
    """`what` says how the call differs from the user's. The original took `seconds` over it."""

    what: str
    call: ModelCall
    outcome: CallOutcome
    seconds: float


@dataclass(frozen=True, slots=True)
class Expectations:
    """The first series starts with the user's calls.

    Unless the model `has_state`, their order is of no account.
    """

    series: list[list[Expected]]
    has_state: bool

    @property
    def calls(self) -> list[ModelCall]:
        """All that Python has taken, in order."""
        return [each.call for series in self.series for each in series]

    def with_given_dtypes(self) -> "Expectations":
        """For a host that passes no others."""
        kept = [series for series in self.series if not any(each.what in OF_ANOTHER_DTYPE for each in series)]
        return replace(self, series=kept)


def patience(seconds: float) -> float:
    """How long a call may take, if one like it took `seconds`."""
    return 5 + 50 * seconds


def expectations_of(
    subject: UserModel, pristine: Pristine, thresholds: Sequence[float], effort: Effort
) -> Expectations:
    """Of a Python model. Raises `InputError` if one of the user's own calls fails."""

    def run(call: ModelCall) -> CallOutcome:
        call = call.copy()
        seed(call.seed)
        result = call.make(subject.model)
        return CallOutcome(frozen(result), frozen(dict(enumerate(call.arguments)) | dict(call.keywords)))

    def attempt(call: ModelCall, seconds: float) -> CallOutcome:
        try:
            with (
                subject.step("running the model in Python, on other inputs"),
                confined(),
                rationed(seconds),
                replaced(_VF, "lstm", _checked_lstm),
            ):
                return run(call)
        except (Exception, SystemExit, Confined, Overdue) as error:
            return CallOutcome(error=error.with_traceback(None))

    def given(call: ModelCall, _: float) -> CallOutcome:
        with (
            subject.step("running the model in Python"),
            users_code("it fails in Python, in eval mode", subject.sources),
        ):
            return run(call)

    calls = [*subject.calls, *(each for call in subject.calls for each in with_defaults(subject, call))]
    return gather(
        subject.calls, calls, given, attempt, pristine.has_changed, pristine.restore, effort, thresholds
    )


Run = Callable[[ModelCall, float], CallOutcome]


def gather(
    calls: Sequence[ModelCall],
    examples: Sequence[ModelCall],
    given: Run,
    attempt: Run,
    has_changed: Callable[[], bool],
    restore: Callable[[], None],
    effort: Effort = THOROUGH,
    thresholds: Sequence[float] = (),
) -> Expectations:
    """`given` makes one of the user's `calls`, and `attempt` one that is made up from `examples`."""

    def timed(run: Run, trial: Trial, seconds: float) -> Expected:
        start = time.monotonic()
        return Expected(*trial, run(trial[1], seconds), time.monotonic() - start)

    def as_far_as_it_goes(trials: Sequence[Trial]) -> list[Expected]:
        made: list[Expected] = []
        for each in trials:
            if (expected := timed(attempt, each, limit)).outcome.error:
                break
            made.append(expected)
        return made

    first = [timed(given, (GIVEN, each), 0) for each in calls]
    taken = sum(each.seconds for each in first)
    limit, has_state = patience(taken) / 5, has_changed()
    again = [("your calls, made again", each) for each in calls]
    # The executor optimises a graph after its second run.
    rounds = (
        max(2, min(_LONGEST_SERIES // len(calls), int(effort.seconds / 2 / (taken + 1e-6))))
        if has_state
        else 2
    )
    series = [first + as_far_as_it_goes(again * rounds)]
    restore()
    growth = effort.seconds / (min(each.seconds for each in series[0]) + 1e-6)
    kinds = [*map(trials_like, examples), *(trials_near(each, thresholds, growth) for each in examples)]
    end = time.monotonic() + effort.seconds
    for trial in in_turn(kinds):
        if len(series) > _MOST_TRIALS or (len(series) > effort.least and time.monotonic() > end):
            break
        made = as_far_as_it_goes([trial])
        if has_changed() or has_state:
            has_state = has_state or bool(made)
            made += as_far_as_it_goes([trial, trial, *again]) if made else ()
            restore()
            series += [made, as_far_as_it_goes([*again, trial, *again])] if made else []
            restore()
        else:
            series.append(made)
        series = [each for each in series if each]
    return Expectations(series, has_state)


def _checked_lstm(data: torch.Tensor, *others: Any) -> Any:
    """Given a packed sequence of another width, torch's own reads past the end of its weights."""
    if isinstance(others[0], torch.Tensor) and data.size(-1) != others[2][0].size(-1):
        raise RuntimeError("the sequence has another width than the weights")
    return torch.lstm(data, *others)


def with_defaults(subject: UserModel, call: ModelCall) -> Iterator[ModelCall]:
    """The call with the numbers and flags that it leaves to their defaults, so that those are varied too."""
    formals = list(inspect.signature(getattr(subject.model, call.method, subject.model)).parameters.values())
    left = {
        each.name: each.default
        for each in formals[len(call.arguments) :]
        if type(each.default) in (bool, int, float)
        and each.name not in call.keywords
        and each.kind != each.POSITIONAL_ONLY
    }
    if left:
        yield replace(call, keywords={**call.keywords, **left})
