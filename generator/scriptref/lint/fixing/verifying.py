"""Whether edited code behaves as the old code did."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import nn

from scriptref.backend import compat, compiler_state
from scriptref.usercode.subjects import Arguments, LintSubject, copied, seed, variations
from scriptref.usercode.value_types import difference, frozen, tensors_in

_VARIATIONS = 2
_LARGE = 50


@dataclass(frozen=True, slots=True)
class _Call:
    """`side_effects` are the tensors among the arguments afterwards, the gradients, and the result's form."""

    result: Any
    side_effects: Any
    state: dict[str, Any]


class Behaviour:
    """What the old code does in eval and in training mode: on the inputs, and in eval on variations too."""

    def __init__(self, subject: LintSubject) -> None:
        self._weights = _telling_weights(subject.model)
        self._keys = list(_state(subject.model))
        self._calls = list(self._run(subject, scripted=False))

    @property
    def is_known(self) -> bool:
        return any(self._calls)

    def is_kept(self, subject: LintSubject, scripted: bool) -> bool:
        """A call that the old code raised on proves nothing either way."""
        if list(_state(subject.model)) != self._keys:
            return False
        # The last call, on large values, is made only in Python.
        calls = self._calls[:-1] if scripted else self._calls
        for old, new in zip(calls, list(self._run(subject, scripted)), strict=True):
            if old and not new:
                return False
            if old and new:
                # Hooks may give Python's `state_dict` keys that a script module lacks.
                state = {key: old.state.get(key) for key in new.state if key in old.state}
                if difference([old.result, state], [new.result, {key: new.state[key] for key in state}]):
                    return False
                if not scripted and difference(old.side_effects, new.side_effects):
                    return False
        return True

    def is_kept_in_script_branches(self, subject: LintSubject) -> bool:
        """Python takes the branches that are meant for the compiler, which shows their gradients too."""
        with compiler_state.replaced(torch.jit, "is_scripting", lambda: True):
            return self.is_kept(subject, scripted=False)

    def _run(self, subject: LintSubject, scripted: bool) -> Iterator[_Call | None]:
        """The calls of a mode follow one another, so each meets the state that the last one left."""
        varied = [each for _, each in islice(variations(subject), _VARIATIONS)]
        for training in (True, False) if subject.modules else (False,):
            with (
                subject.scratch(training),
                subject.step("verifying a rewrite"),
                compiler_state.fresh_compiler(),
            ):
                with torch.no_grad():
                    for key, parameter in _parameters(subject.model).items():
                        parameter.copy_(self._weights[key])
                model = _scripted(subject.model) if scripted else subject.model
                for index, arguments in enumerate([*subject.inputs, *varied * (not training)]):
                    seed(index)
                    yield _call(model, copied(arguments), with_gradients=training and not scripted)
                if not training:
                    # This is a call of its own, since some code refuses inputs that require gradients.
                    seed()
                    yield _call(model, _differentiable(varied[0], 1), with_gradients=not scripted)
                    # Large values reach clamps. Scripted, they would also magnify each rounding.
                    if not scripted:
                        yield _call(model, _differentiable(varied[0], _LARGE), with_gradients=True)


def _differentiable(arguments: Arguments, scale: int) -> Arguments:
    """A leaf couldn't be changed in place, so each tensor is a multiple of one."""
    return tuple(
        each.detach().requires_grad_() * scale if torch.is_tensor(each) and each.is_floating_point() else each
        for each in copied(arguments)
    )


def _call(model: Any, arguments: Arguments, with_gradients: bool) -> _Call | None:
    try:
        result = model(*arguments)
    except Exception:
        return None
    gradients = (
        _gradients(result, [*_parameters(model).values(), *tensors_in(arguments)]) if with_gradients else []
    )
    return _Call(
        frozen(result),
        frozen([list(tensors_in(arguments)), gradients, _outline(result)]),
        frozen(_buffers(model)),
    )


def _outline(result: object) -> list[object]:
    """The classes of a result's containers, since a frozen tuple equals a frozen list."""
    return [type(result).__name__, *map(_outline, result)] if isinstance(result, list | tuple) else []


def _buffers(model: Any) -> dict[str, Any]:
    return {key: value for key, value in _state(model).items() if not getattr(value, "requires_grad", False)}


def _scripted(model: Any) -> Any:
    compat.save(compat.script(model), saved := io.BytesIO())
    return compat.load(io.BytesIO(saved.getvalue()))


def _state(model: Any) -> dict[str, Any]:
    state = model.state_dict(keep_vars=True) if isinstance(model, nn.Module) else {}
    return {key: None if nn.parameter.is_lazy(value) else value for key, value in state.items()}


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


def _gradients(result: object, sources: list[torch.Tensor]) -> list[Any]:
    outputs = [each for each in tensors_in(result) if each.requires_grad]
    parameters = [each for each in sources if each.requires_grad]
    if not outputs or not parameters:
        return [len(outputs)]
    seed()
    try:
        total = sum((each * torch.rand_like(each)).sum().abs() for each in outputs)
        return list(torch.autograd.grad(torch.as_tensor(total), parameters, allow_unused=True))
    except Exception:
        return []
