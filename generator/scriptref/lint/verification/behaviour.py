"""What the old code does in Python, and whether edited code does the same."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from torch import nn

from scriptref.backend import compiler_state
from scriptref.backend.comparing import compare
from scriptref.backend.routes import SCRIPT
from scriptref.usercode.calls import ModelCall, can_be_varied, seed, with_other_sizes, with_other_values
from scriptref.usercode.outcomes import differs, frozen, sketched, state_of
from scriptref.usercode.subjects import UserModel
from scriptref.usercode.value_types import tensors_in

_LARGE = 50
_LONG_SERIES, _SECONDS_FOR_A_SERIES = 200, 0.3
"""A model that keeps state is called this often, since a cache may fill only late, or for this long."""


@dataclass(frozen=True, slots=True)
class PlannedCall:
    """A call, in words that complete "it changes". With a `scale`, the inputs get gradients too."""

    what: str
    call: ModelCall
    gradients: bool = False
    scale: int | None = None


@dataclass(frozen=True, slots=True)
class Effects:
    """All that a call did. `side_effects` are its arguments afterwards, and the gradients."""

    result: Any
    side_effects: Any
    state: dict[str, Any]


Series = list[Effects | None]
"""None stands for a call that raised."""


def run_series(subject: UserModel, model: Any, plan: Sequence[PlannedCall]) -> Series:
    """The calls follow one another, so each meets the state that the last one left."""
    series: Series = []
    for number, each in enumerate(plan):
        call = each.call.copy()
        if each.scale:
            call = call.with_tensors(partial(_tracked, scale=each.scale))
        seed(number)
        try:
            with subject.step("verifying a rewrite"):
                result = call.make(model)
                gradients = (
                    _gradients(result, [*_parameters(model).values(), *call.tensors])
                    if each.gradients
                    else []
                )
        except (Exception, SystemExit):
            series.append(None)
            continue
        side_effects = frozen([call.arguments, call.keywords]), gradients
        series.append(Effects(frozen(result), side_effects, state_of(subject, model)))
    return series


def first_change(old: Series, new: Series, is_strict: bool) -> int | None:
    """The first call that does something else in Python. If `is_strict`, what raised must still raise.

    An attribute that only one side has is passed over, since a rewrite may add or rename one.
    """
    for number, (before, after) in enumerate(zip(old, new, strict=True)):
        if before is None or after is None:
            if before is not None or (is_strict and after is not None):
                return number
            continue
        if compare([before.result, before.side_effects], [after.result, after.side_effects]):
            return number
        if any(
            differs(before.state[key], after.state[key]) for key in before.state.keys() & after.state.keys()
        ):
            return number
    return None


@dataclass(frozen=True, slots=True)
class Behaviour:
    """What the old code did in each mode. `folder` has its weights, and the whole model if that pickles."""

    folder: Path
    keys: list[str]
    repeats: int
    series: dict[bool, Series]
    unpickled: Series | None

    @property
    def is_known(self) -> bool:
        return any(map(any, self.series.values()))

    def change_in(self, subject: UserModel, is_safe: bool, forks: bool) -> str | None:
        """What Python now does otherwise. With `forks` it also takes the branches meant for the compiler."""
        if _keys(subject.model) != self.keys:
            return "it changes the keys of the `state_dict`"
        change = self._first_change(subject, is_safe)
        if forks and not change:
            with compiler_state.replaced(torch.jit, "is_scripting", lambda: True):
                return self._first_change(subject, is_safe)
        return change

    def _first_change(self, subject: UserModel, is_safe: bool) -> str | None:
        for training, old in self.series.items():
            plan = _plan(subject, training, self.repeats)
            with _with_weights(subject, training, self.folder):
                number = first_change(old, run_series(subject, subject.model, plan), is_safe)
            if number is not None:
                mode = "training" if training else "eval"
                return f"it changes what Python does {plan[number].what}, in {mode} mode"
        return None

    def is_kept_when_unpickled(self, subject: UserModel) -> bool:
        """A whole model that the old code pickled has the old attributes, and the new methods."""
        if self.unpickled is None:
            return True
        new = _run_unpickled(subject, self.folder)
        return new is not None and first_change(self.unpickled, new, is_strict=False) is None

    def change_when_scripted(self, subject: UserModel, file: Path) -> str | None:
        """Large values are left out, since they would magnify each rounding."""
        for training, old in self.series.items():
            plan, model = _plan(subject, training, self.repeats), SCRIPT.load(str(file))
            _put_weights(model.train(training), self.folder)
            plan = [replace(each, gradients=False) for each in plan if each.scale != _LARGE]
            for each, python, scripted in zip(plan, old, run_series(subject, model, plan), strict=False):
                if python and (not scripted or differs(python.result, scripted.result)):
                    return f"the scripted model doesn't give the old results {each.what}"
        return None


def record_old(subject: UserModel, folder: Path) -> Behaviour:
    folder.mkdir()
    torch.save(_telling_weights(subject.model), folder / "weights")
    with suppress(Exception), subject.step("pickling the model"):
        torch.save(subject.model if subject.modules else None, folder / "model")
    repeats, series = _repeats(subject), {}
    for training in (True, False) if subject.modules else (False,):
        with _with_weights(subject, training, folder):
            series[training] = run_series(subject, subject.model, _plan(subject, training, repeats))
    return Behaviour(folder, _keys(subject.model), repeats, series, _run_unpickled(subject, folder))


def _plan(subject: UserModel, training: bool, repeats: int) -> list[PlannedCall]:
    """In eval mode, the first call of each method is also made with other values and another size."""
    plan = [PlannedCall("on your inputs", each, gradients=training) for each in subject.calls]
    if training:
        return plan
    plan += [PlannedCall("over a series of calls", each) for each in subject.calls * repeats]
    examples = filter(can_be_varied, {each.method: each for each in subject.calls[::-1]}.values())
    varied = [(each, with_other_values(each)) for each in examples]
    for example, other in varied:
        plan.append(PlannedCall("on other values", other))
        plan += [PlannedCall("on another size", each) for each in islice(with_other_sizes(example), 1)]
        # This is a call of its own, since some code refuses inputs that require gradients.
        plan.append(PlannedCall("on other values", other, gradients=True, scale=1))
    # Large values reach clamps.
    return plan + [PlannedCall("on large values", other, gradients=True, scale=_LARGE) for _, other in varied]


def _repeats(subject: UserModel) -> int:
    with subject.scratch(False):
        start, before = perf_counter(), state_of(subject, subject.model)
        last = run_series(subject, subject.model, [PlannedCall("", each) for each in subject.calls])[-1]
        if not last or not differs(before, last.state):
            return 1
    return max(2, min(_LONG_SERIES, int(_SECONDS_FOR_A_SERIES / (perf_counter() - start))))


def _run_unpickled(subject: UserModel, folder: Path) -> Series | None:
    try:
        with subject.step("unpickling the model"):
            model = torch.load(folder / "model", weights_only=False).eval()
    except Exception:
        return None
    _put_weights(model, folder)
    return run_series(replace(subject, model=model), model, [PlannedCall("", each) for each in subject.calls])


@contextmanager
def _with_weights(subject: UserModel, training: bool, folder: Path) -> Iterator[None]:
    with subject.scratch():
        _put_weights(subject.model, folder)
        if subject.modules:
            subject.model.train(training)
        yield


def _put_weights(model: Any, folder: Path) -> None:
    """Every version runs on the old code's weights, however its constructor came by its own."""
    weights = torch.load(folder / "weights", weights_only=False)
    with torch.no_grad():
        for key, parameter in _parameters(model).items():
            if key in weights:
                parameter.copy_(weights.pop(key))


def _keys(model: Any) -> list[str]:
    return list(model.state_dict(keep_vars=True)) if isinstance(model, nn.Module) else []


def _parameters(model: Any) -> dict[str, nn.Parameter]:
    named = model.named_parameters() if isinstance(model, nn.Module) else ()
    return {key: each for key, each in named if not nn.parameter.is_lazy(each)}


def _telling_weights(model: Any) -> dict[str, torch.Tensor]:
    """A layer that starts as zeros, or as uninitialised memory, would hide a change in what feeds it."""
    seed()
    weights = {key: each.detach() for key, each in _parameters(model).items()}
    return {
        key: torch.rand_like(each) / 10
        if each.is_floating_point() and not 1e-12 < each.abs().sum() < 1e12
        else each
        for key, each in weights.items()
    }


def _tracked(tensor: torch.Tensor, scale: int) -> torch.Tensor:
    """A leaf couldn't be changed in place, so this is a multiple of one."""
    return tensor.detach().requires_grad_() * scale if tensor.is_floating_point() else tensor


def _gradients(result: object, sources: list[torch.Tensor]) -> list[Any]:
    outputs = [each for each in tensors_in(result) if each.requires_grad]
    parameters = [each for each in sources if each.requires_grad]
    if not outputs or not parameters:
        return [len(outputs)]
    seed()
    try:
        total = sum((each * torch.rand_like(each)).sum().abs() for each in outputs)
        found = torch.autograd.grad(torch.as_tensor(total), parameters, allow_unused=True)
    except Exception:
        return []
    return [None if each is None else sketched(each) for each in found]
