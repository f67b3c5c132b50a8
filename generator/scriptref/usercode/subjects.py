"""What is being examined, and running it so that neither it nor the process is changed."""

import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from scriptref.isolation.serving import step
from scriptref.usercode.calls import ModelCall, copied
from scriptref.usercode.sources import Sources

Mode = bool | None
"""Training mode, eval mode, or with None, the mode that each module was built in."""


@dataclass(frozen=True, slots=True)
class UserModel:
    """A module or a function, with the calls that are made on it in turn. Each step may take `seconds`.

    `origin` is the file to name for a fault that has no line. `entry` is the method that was asked about.
    """

    model: Any
    calls: tuple[ModelCall, ...]
    sources: Sources
    origin: str
    seconds: float | None = None
    entry: str = "forward"

    @property
    def modules(self) -> list[nn.Module]:
        return python_modules(self.model)

    @property
    def modes(self) -> list[Mode]:
        """The mode that it was built in, and eval mode if that is another."""
        return [None, False] if any(each.training for each in self.modules) else [None]

    @property
    def methods(self) -> dict[str, Any]:
        """The functions of the methods other than `forward` that are asked about."""
        names = dict.fromkeys([self.entry, *(each.method for each in self.calls)])
        bound = {name: getattr(self.model, name) for name in names if name != "forward"}
        return {name: getattr(each, "__func__", each) for name, each in bound.items()}

    def step(self, what: str) -> AbstractContextManager[None]:
        return step(what, self.seconds)

    @contextmanager
    def scratch(self, mode: Mode = None) -> Iterator[None]:
        """Give each module a copy of its state for the length of a block.

        The modules themselves aren't copied, since a closure or a hook would still lead to the old ones.
        """
        states = [(module, vars(module)) for module in self.modules]
        memo: dict[int, Any] = {id(module): module for module, _ in states}
        try:
            for module, state in states:
                object.__setattr__(module, "__dict__", {k: copied(v, memo) for k, v in state.items()})
            if mode is not None and isinstance(self.model, nn.Module):
                self.model.train(mode)
            yield
        finally:
            memo.clear()
            for module, state in states:
                object.__setattr__(module, "__dict__", state)


def python_modules(model: object) -> list[nn.Module]:
    modules = model.modules() if isinstance(model, nn.Module) else ()
    return [module for module in modules if not isinstance(module, torch.jit.ScriptModule)]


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
