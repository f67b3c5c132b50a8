"""One way to build and call an API, written as Python expressions so that it can be made again anywhere."""

import ast
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from torch import nn

from scriptref.backend import compat
from scriptref.catalog.records import ApiCall, CallOrigin
from scriptref.probe.compiler import Compiler
from scriptref.probe.library.hints import Slot, constructor_slots, slots_of
from scriptref.probe.names import Subject
from scriptref.usercode.calls import ModelCall, seed

Written = Mapping[str, str]
"""An expression for each parameter that is given. The items of `*args` are named `*0`, `*1` and so on."""


@dataclass(frozen=True, slots=True)
class Usage:
    """`build` has the constructor's arguments, or is a whole expression. Without a `call`, it is only built.

    `variation` is the argument in which it differs from the usage that it was made from.
    """

    origin: CallOrigin
    build: Written | str = field(default_factory=dict)
    call: Written | None = None
    variation: str = ""
    is_call_guessed: bool = False


class Callee:
    """An API as something to build and to call. A function is only called, and a plain class only built."""

    def __init__(self, subject: Subject, compiler: Compiler, types: Mapping[str, str]) -> None:
        """`types` are the compiler's, for parameters that have no hint."""
        self.subject, self.compiler, self._types = subject, compiler, types

    @cached_property
    def cls(self) -> Any:
        """What is built first, if anything is."""
        if self.subject.receiver:
            return self.compiler.evaluate(self.subject.namespace)
        return self.subject.value if self.subject.kind in ("module", "class") else None

    @cached_property
    def function(self) -> Any:
        """The Python function that is called, if one is."""
        value = self.subject.value
        if self.subject.kind == "module":
            methods = (getattr(value, name, None) for name in ("forward", "__call__"))
            inherited = (None, nn.Module.forward, nn.Module.__call__)
            return (
                next((each for each in methods if each not in inherited), None)
                if inspect.isclass(value)
                else None
            )
        return compat.python_function(value) if self.subject.kind in ("function", "method") else None

    @cached_property
    def build_slots(self) -> list[Slot]:
        return constructor_slots(self.cls) if self.cls else []

    @cached_property
    def call_slots(self) -> list[Slot]:
        if not self.function:
            return []
        is_static = self.cls and isinstance(inspect.getattr_static(self.cls, "forward", None), staticmethod)
        return slots_of(self.function, bool(self.cls) and not is_static, self._types, self.cls)

    def build_text(self, build: Written | str) -> str:
        if isinstance(build, str):
            return build
        name = self.subject.namespace if self.subject.receiver else self.subject.name
        return f"{name}({arguments_text(self.build_slots, build, by_name=True)})"

    def callee_text(self, usage: Usage) -> str:
        if not self.cls:
            return self.subject.name
        return self.build_text(usage.build) + f".{self.subject.attribute}" * bool(self.subject.receiver)

    def record(self, usage: Usage) -> ApiCall:
        callee = self.callee_text(usage)
        if not self.function or usage.call is None:
            return ApiCall(callee, usage.origin, callee)
        arguments, keywords = split(self.call_slots, usage.call)
        code = f"{callee}({arguments_text(self.call_slots, usage.call)})"
        return ApiCall(code, usage.origin, callee, tuple(arguments), tuple(keywords.items()))

    def built(self, build: Written | str) -> Any:
        seed()
        return self.compiler.evaluate(self.build_text(build)) if self.cls else self.function

    def model_call(self, call: Written) -> ModelCall:
        arguments, keywords = split(self.call_slots, call)
        values = self.compiler.values([*arguments, *keywords.values()])
        return ModelCall(
            tuple(values[: len(arguments)]), dict(zip(keywords, values[len(arguments) :], strict=True))
        )

    def run(self, built: Any, call: Written) -> Any:
        """Make the call in Python. A module may take it in either mode."""
        if self.subject.receiver:
            built = getattr(built, self.subject.attribute)
        if not self.function:
            return built
        if self.subject.kind != "module":
            return self.model_call(call).make(built)
        return self.model_call(call).make(built.eval())

    def works(self, usage: Usage) -> bool:
        """Whether Python takes it."""
        try:
            built = self.built(usage.build)
            if usage.call is not None:
                self._run_in_some_mode(built, usage.call)
        except (Exception, SystemExit):
            return False
        return True

    def _run_in_some_mode(self, built: Any, call: Written) -> None:
        try:
            self.run(built, call)
        except Exception:
            if self.subject.kind != "module":
                raise
            self.model_call(call).make(built.train())

    def parsed_build(self, expression: str) -> Written | str:
        """A row's expression by its arguments, which can be varied, if it just calls the constructor."""
        match ast.parse(expression, mode="eval").body:
            case ast.Call(function, arguments, keywords) if ast.unparse(function) == self.subject.name:
                if all(each.arg for each in keywords) and not any(
                    isinstance(a, ast.Starred) for a in arguments
                ):
                    named = {str(each.arg): ast.unparse(each.value) for each in keywords}
                    return {**bound(self.build_slots, list(map(ast.unparse, arguments))), **named}
        return expression


def bound(slots: list[Slot], arguments: list[str]) -> dict[str, str]:
    """Positional arguments under the names of their parameters."""
    names = [each.name for each in slots if each.is_positional]
    names += [f"*{index}" for index in range(len(arguments))]
    return dict(zip(names, arguments, strict=False))


def split(slots: list[Slot], written: Written, by_name: bool = False) -> tuple[list[str], dict[str, str]]:
    """The positional arguments and the keywords. What is optional goes by name, where Python lets it."""
    keywords = {name: value for name, value in written.items() if not name.startswith("*")}
    spread = [value for name, value in written.items() if name.startswith("*")]
    arguments = []
    for slot in (each for each in slots if each.is_positional):
        must = spread or slot.kind is inspect.Parameter.POSITIONAL_ONLY
        if slot.name not in keywords or not (must or (slot.is_required and not by_name)):
            break
        arguments.append(keywords.pop(slot.name))
    return [*arguments, *spread], keywords


def arguments_text(slots: list[Slot], written: Written, by_name: bool = False) -> str:
    arguments, keywords = split(slots, written, by_name)
    return ", ".join([*arguments, *(f"{name}={value}" for name, value in keywords.items())])
