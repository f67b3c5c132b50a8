"""Other configurations of the user's classes: other values of a constructor's arguments, and subclasses.

Nobody asked for these calls, so they may change no file, start no program and open no connection.
"""

import ast
import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, starmap, zip_longest
from typing import Any

import torch
from torch import nn

from scriptref.backend import compat, compiler_state
from scriptref.isolation.confinement import Confined, confined
from scriptref.lint.verification.behaviour import PlannedCall, Series, first_change, run_series
from scriptref.usercode.calls import ModelCall, copied, seed
from scriptref.usercode.construction import first_made
from scriptref.usercode.subjects import UserModel

MOST = 24
_BUDGET = 10**7
"""How many parameters the configurations of one class may have in all."""


@dataclass(frozen=True, slots=True)
class Configuration:
    """A class with some arguments. It gets the calls of `subject`, the module that it is a variant of."""

    name: str
    cls: type
    arguments: inspect.BoundArguments
    subject: UserModel


@dataclass(frozen=True, slots=True)
class Tried:
    """What a configuration did. It has no `keys` if it can't be built."""

    name: str
    keys: list[str] | None
    series: Series
    scripts: bool = False

    def differs_from(self, old: "Tried", is_strict: bool) -> bool:
        if old.keys is None or self.keys is None:
            return old.keys is not None or (is_strict and self.keys is not None)
        return self.keys != old.keys or first_change(old.series, self.series, is_strict) is not None


def configurations(subjects: Sequence[UserModel], classes: frozenset[str]) -> list[Configuration]:
    """Of the classes that have these names, or a base that does. The classes take turns."""
    named = (each for each in first_made() if classes & {base.__name__ for base in type(each[0]).__mro__})
    made = [(module, arguments) for module, arguments in named if _affordable(module)]
    calls = _calls_of([module for module, _ in made], subjects)

    def of(module: nn.Module, arguments: inspect.BoundArguments) -> Iterator[Configuration]:
        subject = replace(subjects[0], model=module, calls=calls.get(id(module), ()), entry="forward")
        return islice(_configurations(subject, arguments), _affordable(module))

    per_class = starmap(of, made)
    return list(filter(None, chain.from_iterable(zip_longest(*per_class))))


def run(configuration: Configuration, old: Tried | None = None) -> Tried | None:
    """None if it tries what it may not. It is scripted where that could work, or did in the `old` code."""
    with suppress(Confined), confined():
        given, memo = configuration.arguments, dict[int, Any]()
        seed()
        try:
            model = configuration.cls(*copied(given.args, memo), **copied(given.kwargs, memo))
        except (Exception, SystemExit):
            return Tried(configuration.name, None, [])
        subject, scripts = replace(configuration.subject, model=model), False
        if old.scripts if old else _outline(model) != _outline(configuration.subject.model):
            with suppress(Exception), subject.scratch(), compiler_state.fresh_compiler():
                scripts = compat.script(model) is not None
        _fill(model)
        series = run_series(
            subject, model.train(), [PlannedCall("", each, gradients=True) for each in subject.calls]
        )
        series += run_series(subject, model.eval(), [PlannedCall("", each) for each in subject.calls])
        return Tried(configuration.name, list(model.state_dict(keep_vars=True)), series, scripts)
    return None


def _affordable(module: nn.Module) -> int:
    """How many configurations like this one are tried."""
    sizes = (each.numel() for each in module.parameters() if not nn.parameter.is_lazy(each))
    return _BUDGET // max(sum(sizes), 1)


def _configurations(subject: UserModel, given: inspect.BoundArguments) -> Iterator[Configuration]:
    cls = type(subject.model)
    heirs: list[type] = cls.__subclasses__()
    for heir in heirs:
        signature = inspect.signature(partial(heir.__init__, None))  # type: ignore[misc]
        for arguments, keywords in ((given.args, given.kwargs), ((), {})):
            with suppress(TypeError):
                yield Configuration(
                    f"{heir.__name__}(...)", heir, signature.bind(*arguments, **keywords), subject
                )
                break
    defined = subject.sources.class_definition(cls)
    compared = (each for each in ast.walk(defined[1]) if isinstance(each, ast.Compare)) if defined else ()
    constants = [node.value for each in compared for node in ast.walk(each) if isinstance(node, ast.Constant)]
    options = (
        [(name, other) for other in _other_values(value, given.signature.parameters[name].default, constants)]
        for name, value in given.arguments.items()
    )
    for name, value in filter(None, chain.from_iterable(zip_longest(*options))):
        changed = inspect.BoundArguments(given.signature, given.arguments | {name: value})
        yield Configuration(f"{cls.__name__}({name}={value!r})", cls, changed, subject)


def _other_values(value: object, default: object, constants: Sequence[object]) -> list[object]:
    """`constants` are what the class compares things with."""
    others: list[object] = [default] if type(default) in (bool, int, float, str, type(None)) else []
    if isinstance(value, bool):
        others.append(not value)
    elif isinstance(value, int | float):
        others += [value + 1, value - 1, 0, -1] if isinstance(value, int) else [value + 0.5, 0.0]
    elif isinstance(value, str):
        others += [each for each in constants if isinstance(each, str)]
    distinct = {repr(each): each for each in others}
    return [each for each in distinct.values() if type(each) is not type(value) or each != value]


def _calls_of(modules: list[nn.Module], subjects: Sequence[UserModel]) -> dict[int, tuple[ModelCall, ...]]:
    """The calls that each module gets, by its `id`: a model's own, or the first that its parent makes."""
    calls = {id(each.model): each.calls for each in subjects}

    def note(module: nn.Module, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        calls.setdefault(
            id(module), (ModelCall(arguments, keywords).with_tensors(lambda each: each.detach().clone()),)
        )

    for subject in subjects if any(id(each) not in calls for each in modules) else ():
        with subject.scratch(), ExitStack() as hooks:
            for module in modules:
                hooks.enter_context(module.register_forward_pre_hook(note, with_kwargs=True))
            run_series(subject, subject.model, [PlannedCall("", each) for each in subject.calls])
    return calls


def _outline(model: nn.Module) -> object:
    """What the compiler's verdict on a module's own code turns on: its class, its flags and its types."""
    held = vars(model) | model._parameters | model._buffers | model._modules | {"training": None}
    return type(model), {key: each if isinstance(each, bool) else type(each) for key, each in held.items()}


def _fill(model: nn.Module) -> None:
    """Weights that are the same in every process, even if the constructor left them uninitialised."""
    seed()
    with torch.no_grad():
        for each in model.parameters():
            if not nn.parameter.is_lazy(each) and each.is_floating_point():
                each.copy_(torch.rand_like(each) / max(each[:1].numel() if each.dim() else 1, 1) ** 0.5)
