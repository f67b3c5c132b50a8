"""Run the subject in Python, and keep what each expression of the user's code gave."""

import ast
import builtins
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import CodeType, FrameType, FunctionType
from typing import Any, Self

import torch
from torch import nn

from scriptref.backend.compiler_state import replaced
from scriptref.script.types import Type
from scriptref.usercode.calls import ModelCall, seed
from scriptref.usercode.inference import Kinds, kinds_of
from scriptref.usercode.loading import users_code
from scriptref.usercode.outcomes import CallOutcome, outcomes
from scriptref.usercode.project import Project
from scriptref.usercode.sources import UserFunction, reads
from scriptref.usercode.subjects import Mode, UserModel
from scriptref.usercode.trees import call_of, rebuilt, running
from scriptref.usercode.value_types import join, type_of

UNKNOWN: Any = type("Unknown", (), {})()
"""In place of a value that only running the code would give."""

_HOOK = "scriptref_saw"
_TIMES_LOOKED = 500
_VALUES_KEPT = 32
_SAMPLES: dict[str, object] = {"int": 1, "float": 1.0, "Size": torch.Size([1])}
_DECLARED: dict[type | None, object] = {int: 1, float: 1.0, bool: True, str: "a"}


@dataclass(slots=True)
class Seen:
    """What one expression or parameter held. `values` leaves out tensors, and whatever holds one."""

    types: set[Type] = field(default_factory=set)
    classes: set[type] = field(default_factory=set)
    dtypes: set[torch.dtype] = field(default_factory=set)
    values: list[Any] = field(default_factory=list)
    times: int = 0
    ranks: set[int] = field(default_factory=set)
    modes: set[Mode] = field(default_factory=set)

    def add(self, value: object) -> None:
        self.times += 1
        if self.times > _TIMES_LOOKED:
            return
        self.types.add(found := type_of(value))
        self.classes.add(type(value))
        if isinstance(value, torch.Tensor):
            self.dtypes.add(value.dtype)
            self.ranks.add(value.dim())
        elif "Tensor" not in str(found) and not any(value is each for each in self.values):
            self.values[_VALUES_KEPT:] = [value]


class Evidence:
    """What is known of the values in the user's code. `called` are the functions that Python ran.

    `outcomes` has, for each of the model's modes, what its calls did when they were all made twice.
    """

    def __init__(self, subject: UserModel, called: list[UserFunction]) -> None:
        self.subject, self.called = subject, called
        self.seen: defaultdict[ast.AST, Seen] = defaultdict(Seen)
        self.project = Project(subject.sources)
        self.outcomes: dict[Mode, list[CallOutcome]] = {}

    @classmethod
    def gather(cls, subject: UserModel) -> Self:
        """Raises `InputError` if a call fails in the mode that the model was built in."""
        evidence = cls(subject, [])
        # The compiler reads the code of both modes, though the calls may not suit the other one.
        modes = [*subject.modes, *[True] * (bool(subject.modules) and len(subject.modes) == 1)]
        for mode in modes if subject.calls else ():
            with subject.scratch(mode), noting_calls(subject, evidence.called):
                made = list(
                    outcomes(subject, subject.model, subject.calls * 2, "running the model in Python")
                )
            error = next((each.error for each in made[: len(subject.calls)] if each.error), None)
            if error and mode is None:
                training = ", in training mode" * bool(getattr(subject.model, "training", False))
                with users_code(f"it fails in Python{training}", subject.sources):
                    raise error
            # An error's frames would keep this copy of the weights alive.
            evidence.outcomes[mode] = [
                CallOutcome(error=each.error.with_traceback(None)) if each.error else each for each in made
            ]
        evidence._watch(subject.calls, modes)
        return evidence

    @classmethod
    def of_values(cls, subject: UserModel, calls: Sequence[ModelCall]) -> Self:
        """Only what is seen, on one run of `calls` in the present mode. It leaves the model's state alone."""
        evidence = cls(subject, [])
        with subject.scratch(), noting_calls(subject, evidence.called):
            for call in calls:
                with subject.step("running the model in Python"), suppress(Exception, SystemExit):
                    call.copy().make(subject.model)
        evidence._watch(calls, [None])
        return evidence

    def on(self, call: ModelCall, mode: Mode) -> "Evidence":
        """What is seen on this call alone."""
        other = Evidence(self.subject, self.called)
        other._watch([call], [mode])
        return other

    def _watch(self, calls: Iterable[ModelCall], modes: Iterable[Mode]) -> None:
        nodes: list[ast.AST] = []
        looking: list[None] = []

        def saw(index: int, value: object) -> object:
            # Looking at a value can run the user's code, such as a `__getattribute__`, which is watched too.
            if not looking:
                looking.append(None)
                with suppress(Exception):
                    self.seen[nodes[index]].modes.add(mode)
                    self.seen[nodes[index]].add(value)
                looking.clear()
            return value

        bodies = [(definition, _watched(definition, nodes)) for definition in self.called]
        for mode in modes if bodies else ():
            with self.subject.scratch(mode), replaced(builtins, _HOOK, saw), running(bodies):
                for call in [each.copy() for each in calls]:
                    with self.subject.step("watching the model in Python"), suppress(Exception, SystemExit):
                        seed(call.seed)
                        call.make(self.subject.model)


@dataclass(frozen=True, slots=True)
class Scope:
    """The evidence on one function. `module` is its `self`, if that is known."""

    evidence: Evidence
    definition: UserFunction
    module: nn.Module | None = None

    def seen(self, node: ast.AST) -> Seen:
        """Where Python didn't come, what can be told without running anything."""
        if node in self.evidence.seen:
            return self.evidence.seen[node]
        seen = Seen()
        if (value := self.value(node)) is not UNKNOWN:
            seen.add(value)
        elif (sample := self._declared(node)) is not UNKNOWN or (
            sample := self._evident(node)
        ) is not UNKNOWN:
            seen.add(sample)
            return Seen(seen.types, seen.classes)
        return seen

    def _declared(self, node: ast.AST) -> object:
        """A value of the type of a parameter that is annotated, and never assigned to."""
        name = node.id if isinstance(node, ast.Name) else None
        match self.definition.bindings.get(name or ""):
            case [ast.arg(annotation=ast.expr() as annotation)]:
                cls = self.value(annotation)
                return (
                    torch.ones(1)
                    if cls is torch.Tensor
                    else _DECLARED.get(cls if type(cls) is type else None, UNKNOWN)
                )
        return UNKNOWN

    def _evident(self, node: ast.AST) -> object:
        """A value of the type that the code around a number or a size shows."""

        def known(part: ast.AST) -> Kinds:
            if part in self.evidence.seen:
                classes = self.evidence.seen[part].classes
            else:
                value = self._declared(part) if (held := self.value(part)) is UNKNOWN else held
                classes = set() if value is UNKNOWN or isinstance(part, ast.Constant) else {type(value)}
            return frozenset(
                {classes.copy().pop().__name__ if len(classes) == 1 else "mixed"} if classes else ()
            )

        kinds = kinds_of(node, self.definition, known)
        return next((sample for kind, sample in _SAMPLES.items() if kind in kinds), UNKNOWN)

    def type(self, node: ast.AST) -> Type:
        return join(self.seen(node).types)

    def variable_types(self, name: str) -> set[Type]:
        """Every type that a variable was seen to have."""
        nodes = [*reads(self.definition.node), *self.definition.parameters]
        named = (node for node in nodes if getattr(node, "id", getattr(node, "arg", None)) == name)
        return {found for node in named for found in self.seen(node).types}

    def value(self, node: ast.AST) -> Any:
        """The value of a literal, a global, `self`, or an attribute or an item of one of these."""
        match node:
            case ast.Name(name) if name == self.definition.self_name:
                return UNKNOWN if self.module is None else self.module
            case ast.Name(name) if name not in self.definition.local_names:
                return global_value(self.definition.function, name)
            case ast.Attribute(base, name) if (owner := self.value(base)) is not UNKNOWN:
                if not isinstance(inspect.getattr_static(type(owner), name, None), property):
                    with suppress(Exception):
                        return getattr(owner, name)
            case ast.Subscript(base, ast.Constant(key)) if (owner := self.value(base)) is not UNKNOWN:
                with suppress(Exception):
                    return owner[key]
            case ast.expr():
                with suppress(ValueError, TypeError):
                    return ast.literal_eval(node)
        return UNKNOWN

    def values(self, node: ast.AST) -> list[Any]:
        """Its value, or else those that it was seen to have."""
        return self.seen(node).values if (value := self.value(node)) is UNKNOWN else [value]

    def callees(self, node: ast.Call) -> list[UserFunction]:
        """The user's functions that a call leads straight to."""
        functions = map(function_behind, self.values(node.func))
        return list(filter(None, map(self.evidence.subject.sources.definition, functions)))


def function_behind(callee: Any) -> Any:
    """What a call of it runs. A scripted module that only holds weights, or other methods, has nothing."""
    return getattr(callee, "forward", None) if isinstance(callee, nn.Module) else callee


def global_value(function: FunctionType, name: str) -> Any:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    with suppress(KeyError, ValueError):
        return cells[name].cell_contents
    return function.__globals__.get(name, vars(builtins).get(name, UNKNOWN))


@contextmanager
def noting_calls(subject: UserModel, called: list[UserFunction]) -> Iterator[None]:
    """Add the user's functions that the block calls to `called`."""
    codes: dict[int, CodeType] = {}

    def note(frame: FrameType, event: str, argument: object) -> None:
        codes[id(frame.f_code)] = frame.f_code

    usual = sys.gettrace()
    sys.settrace(note)
    try:
        yield
    finally:
        sys.settrace(usual)
    own = [code for code in codes.values() if subject.sources.get(code.co_filename)]
    functions = subject.sources.functions_with(own)
    definitions = filter(None, map(subject.sources.definition_of_exactly, functions))
    called[:] = sorted({*called, *definitions}, key=lambda each: (each.source.file, each.node.lineno))


def is_watched(node: ast.AST) -> bool:
    """Whether a run notes its values."""
    is_value = isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    return is_value and not isinstance(node, ast.Starred | ast.Slice | ast.Constant)


def _watched(definition: UserFunction, nodes: list[ast.AST]) -> ast.FunctionDef:
    """A copy that hands each value to the hook, with the place in `nodes` of the node that gave it."""
    patterns = [each for each in ast.walk(definition.node) if isinstance(each, ast.pattern | ast.JoinedStr)]
    left_alone = {part for each in patterns for part in ast.walk(each) if part is not each}

    def reported(node: ast.AST, value: ast.expr) -> ast.expr:
        nodes.append(node)
        return ast.copy_location(call_of(_HOOK, ast.Constant(len(nodes) - 1), value), node)

    def change(node: ast.AST, copy: Any) -> Any:
        if isinstance(node, ast.FunctionDef):
            parameters = [each for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)]
            copy.body[:0] = [ast.Expr(reported(each, ast.Name(each.arg, ast.Load()))) for each in parameters]
        return reported(node, copy) if is_watched(node) and node not in left_alone else copy

    tree: ast.FunctionDef = rebuilt(definition.node, change)
    return tree
