"""What is being examined, and running it so that neither it nor the process is changed."""

import copy
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from scriptref.isolation.serving import step
from scriptref.usercode.sources import Sources
from scriptref.usercode.value_types import frozen, tensors_in

Arguments = tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class LintSubject:
    """A module or a function, with its example inputs. Each step on it may take `seconds`.

    `origin` is the file to name for a fault that has no line.
    """

    model: Any
    inputs: tuple[Arguments, ...]
    sources: Sources
    origin: str
    seconds: float | None = None

    @property
    def modules(self) -> list[nn.Module]:
        return python_modules(self.model)

    def step(self, what: str) -> AbstractContextManager[None]:
        return step(what, self.seconds)

    @contextmanager
    def scratch(self, training: bool | None = None) -> Iterator[None]:
        """Give each module a copy of its state for the length of a block.

        The modules themselves aren't copied, since a closure or a hook would still lead to the old ones.
        """
        states = [(module, vars(module)) for module in self.modules]
        memo: dict[int, Any] = {id(module): module for module, _ in states}
        try:
            for module, state in states:
                object.__setattr__(module, "__dict__", {k: _copied(v, memo) for k, v in state.items()})
            if training is not None and isinstance(self.model, nn.Module):
                self.model.train(training)
            yield
        finally:
            for module, state in states:
                object.__setattr__(module, "__dict__", state)

    def results(self, function: Callable[..., Any], what: str) -> list[Any]:
        """What `function` returns for each of the inputs in turn."""
        with self.step(what):
            return [frozen(call(function, arguments)) for arguments in self.inputs]


def python_modules(model: object) -> list[nn.Module]:
    modules = model.modules() if isinstance(model, nn.Module) else ()
    return [module for module in modules if not isinstance(module, torch.jit.ScriptModule)]


def call(function: Callable[..., Any], arguments: Arguments) -> Any:
    """Call it on a copy of `arguments`, with the same random numbers each time."""
    arguments = copied(arguments)
    seed()
    return function(*arguments)


def copied(arguments: Arguments) -> Arguments:
    memo: dict[int, Any] = {}
    return tuple(_copied(each, memo) for each in arguments)


def _copied(value: Any, memo: dict[int, Any]) -> Any:
    """What can't be copied, such as a lock, is shared."""
    if type(value) in (bool, int, float, str):
        return value
    if isinstance(value, dict | set) and not value:
        return copy.copy(value)
    with suppress(Exception):
        for tensor in tensors_in(value):
            # `deepcopy` refuses a tensor that was computed from a parameter.
            if not tensor.is_leaf:
                memo.setdefault(id(tensor), tensor.detach().clone().requires_grad_().clone())
        new = copy.deepcopy(value, memo)
        for old, twin in zip(tensors_in(value), tensors_in(new), strict=False):
            # A Parameter's copy lacks the attributes that were set on it.
            if isinstance(old, nn.Parameter):
                vars(twin).update(vars(old) | vars(twin))
        return new
    return value


def seed(number: int = 0) -> None:
    random.seed(number)
    torch.default_generator.manual_seed(number)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(number)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(number)


@contextmanager
def process_kept() -> Iterator[None]:
    """Put back the random generators and the gradient mode after a block, and keep its warnings quiet."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
        stack.enter_context(torch.random.fork_rng(devices))
        stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        stack.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            stack.callback(numpy.random.set_state, numpy.random.get_state())
        yield


def variations(subject: LintSubject) -> Iterator[tuple[str, Arguments]]:
    """The first of the inputs with other values, and then with each of its sizes doubled."""
    first = subject.inputs[0]
    tensors = {index: each for index, each in enumerate(first) if isinstance(each, torch.Tensor)}

    def changed(new: dict[int, torch.Tensor]) -> Arguments:
        return tuple(new.get(index, each) for index, each in enumerate(first))

    seed(1)
    floats = {index: each for index, each in tensors.items() if each.is_floating_point()}
    yield "other values", changed({index: torch.randn_like(each) for index, each in floats.items()})
    for dim in range(max((each.dim() for each in tensors.values()), default=0)):
        doubled = {
            index: torch.cat([each, each.flip(dim)], dim)
            for index, each in tensors.items()
            if each.dim() > dim
        }
        yield "other sizes", changed(doubled)
