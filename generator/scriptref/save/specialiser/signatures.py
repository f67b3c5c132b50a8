"""The parameters of a method of the file, and a call of the model with a symbol for each."""

import inspect
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from scriptref.save.specialiser.lessons import Unwritable
from scriptref.save.specialiser.lists import OpenList, common_sample
from scriptref.save.specialiser.program import SourceLine, string_literal
from scriptref.save.specialiser.results import keys_of
from scriptref.save.specialiser.symbols import literal, symbol
from scriptref.save.specialiser.tensors import BOTH, Tensors, Tracked
from scriptref.script.types import Type
from scriptref.usercode.calls import ModelCall
from scriptref.usercode.value_types import FLOAT, INT, NONE, TENSOR, is_writable, join, type_of

_EMPTY = inspect.Parameter.empty
_NUMBER = Type("Union", (INT, FLOAT))
_SIMPLE = (type(None), bool, int, float, str)
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True, slots=True)
class FileParameter:
    """Unless it `is_passed`, the model gets it only if a call gives it."""

    name: str
    type: Type
    default: Any = _EMPTY
    is_passed: bool = True

    def __str__(self) -> str:
        default = self.default
        if default is _EMPTY:
            return f"{self.name}: {self.type}"
        if isinstance(default, str):
            return f"{self.name}: {self.type} = {string_literal(default)}"
        default = float(default) if default is not None and self.type.required == FLOAT else default
        is_plain = default is None or math.isfinite(default)
        return f"{self.name}: {self.type} = {default if is_plain else literal(default)}"


@dataclass(frozen=True, slots=True)
class FileMethod:
    """`positional` names the arguments that Python takes by position.

    `dropped` are parameters that it lacks.
    """

    name: str
    parameters: tuple[FileParameter, ...]
    positional: tuple[str, ...]
    dropped: tuple[str, ...]
    line: SourceLine

    @property
    def header(self) -> str:
        """One with no default can't follow one that has one, so it is given by name."""
        texts = [str(each) for each in self.parameters]
        optional = [each.default is not _EMPTY for each in self.parameters]
        late = [n for n, has_default in enumerate(optional) if not has_default and any(optional[:n])]
        ordered = (
            [text for n, text in enumerate(texts) if n not in late]
            + ["*"] * bool(late)
            + [texts[n] for n in late]
        )
        return f"def {self.name}({', '.join(['self', *ordered])})"

    def arguments_of(self, call: ModelCall) -> dict[str, Any]:
        given = dict(zip(self.positional, call.arguments, strict=False)) | dict(call.keywords)
        return {each.name: given.get(each.name, each.default) for each in self.parameters}

    def with_arguments(self, call: ModelCall, values: dict[str, Any]) -> ModelCall:
        count = len(call.arguments)
        passed = {each.name for each in self.parameters if each.is_passed} | set(call.keywords)
        keywords = {
            name: value
            for name, value in values.items()
            if name in passed and name not in self.positional[:count]
        }
        return replace(
            call, arguments=tuple(values[name] for name in self.positional[:count]), keywords=keywords
        )

    def with_flags_turned(self, call: ModelCall) -> Iterator[ModelCall]:
        values = self.arguments_of(call)
        return (
            self.with_arguments(call, values | {name: not value})
            for name, value in values.items()
            if type(value) is bool
        )


def file_method(
    function: Any, calls: Sequence[ModelCall], line: SourceLine, keeps_settings: bool, typed: Collection[str]
) -> FileMethod:
    """It has the parameters that a call gives, and with `keeps_settings`, those that default to a number."""
    formals = dict(inspect.signature(function).parameters)
    positional = [name for name, each in formals.items() if each.kind in _POSITIONAL]
    star = next((name for name, each in formals.items() if each.kind == each.VAR_POSITIONAL), "argument")
    positional += (f"{star}_{n}" for n in range(max(len(each.arguments) for each in calls) - len(positional)))
    given = [dict(zip(positional, each.arguments, strict=False)) | dict(each.keywords) for each in calls]
    plain = [
        name for name, each in formals.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    names = list(dict.fromkeys([*positional, *plain, *(name for each in given for name in each)]))
    defaults = {name: formals[name].default if name in plain else _EMPTY for name in names}
    wanted = [name for name in names if any(name in each for each in given)]
    wanted += (name for name in names if keeps_settings and type(defaults[name]) in (bool, int, float))
    last = max((names.index(name) for name in wanted if name in positional), default=-1)
    kept = [name for n, name in enumerate(names) if n <= last or name in wanted]

    def parameter(name: str) -> FileParameter:
        default, values = defaults[name], [each[name] for each in given if name in each]
        is_passed = type(default) in _SIMPLE and formals[name].kind != inspect.Parameter.POSITIONAL_ONLY
        if not is_passed:
            default = _EMPTY if len(values) == len(given) else None
        found = join(map(type_of, [*values, *[default] * (default is not _EMPTY)]))
        if found == INT and name in formals and formals[name].annotation in (float, "float"):
            found = FLOAT
        found = _NUMBER if found == FLOAT and name in typed else found
        found = Type("Optional", (TENSOR,)) if found == NONE else found
        if not is_writable(found) or "torch." in str(found):
            kinds = " or ".join(sorted({type(each).__name__ for each in values}))
            fix = (
                "Save a wrapper that takes tensors, numbers, or lists, tuples and dicts of one type of them."
            )
            raise Unwritable(f"TorchScript has no type for `{name}`, which is given a {kinds}", line, fix)
        return FileParameter(name, found, default, is_passed)

    dropped = tuple(name for name in names if name not in kept)
    return FileMethod(calls[0].method, tuple(map(parameter, kept)), tuple(positional), dropped, line)


class Arguments:
    """Symbols for a call's arguments. `tests` say which other calls are like it, each also in words.

    `inputs` has each tensor by its code, with its name.
    """

    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self.tests: list[tuple[str, str]] = []
        self._numbers: list[Any] = []
        self.inputs: dict[str, tuple[torch.Tensor, str]] = {}

    def tensor(self, code: str, value: torch.Tensor, name: str) -> torch.Tensor:
        own = value.detach().clone()
        self.inputs[code] = own, name
        self._tensors.arguments.add(id(own))
        return self._tensors.track(
            Tracked(
                own, self._tensors.tape.assign(code).target, origins=frozenset((code, each) for each in BOTH)
            )
        )

    def symbolic(self, code: str, value: Any, declared: Type, name: str) -> Any:
        if declared.name == "Optional":
            self.tests.append(
                (
                    f"{code} is {'not ' * (value is not None)}None",
                    f"`{name}` is {'not ' * (value is not None)}None",
                )
            )
            code, declared = f"torch.jit._unwrap_optional({code})", declared.required
        if isinstance(value, torch.Tensor):
            return self.tensor(code, value, name)
        if isinstance(value, bool | str):
            text = string_literal(value) if isinstance(value, str) else value
            self.tests.append((f"{code} == {text}", f"`{name}` is {value!r}"))
        elif isinstance(value, int | float):
            return self._number(code, float(value) if declared == FLOAT else value, declared, name)
        elif isinstance(value, dict):
            test, items = keys_of(code, value, self._tensors)
            self.tests.append((test, f"`{name}` has the keys {list(value)}, in that order"))
            return {
                key: self.symbolic(item, value[key], declared.inner[1], f"{name}[{key!r}]")
                for key, item in items.items()
            }
        elif isinstance(value, list | tuple):
            return self._sequence(code, value, declared, name)
        return value

    def _number(self, code: str, value: float, declared: Type, name: str) -> Any:
        tape, kind = self._tensors.tape, "float" if isinstance(value, float) else "int"
        if declared == _NUMBER:
            self.tests.append((f"isinstance({code}, int) == {kind == 'int'}", f"`{name}` is of type {kind}"))
            code = f"{kind}({code})"
        self._numbers.append(made := symbol(tape, tape.assign(code).target, value + 0))
        if declared == FLOAT:
            self._tensors.floats[id(made)] = name
        return made

    def _sequence(self, code: str, value: Any, declared: Type, name: str) -> Any:
        if declared.name == "List":
            if (sample := common_sample(value)) is not None:
                own = [each.detach().clone() if isinstance(each, torch.Tensor) else each for each in value]
                target = self._tensors.tape.assign(code).target
                seems = tuple if isinstance(value, tuple) else list
                return OpenList(self._tensors, target, own, sample, None, seems, parameter=name)
            self.tests.append((f"_aten.len({code}) == {len(value)}", f"`{name}` has the length {len(value)}"))
        kinds = declared.inner * len(value) if declared.name == "List" else declared.inner
        return type(value)(
            [self.symbolic(f"{code}[{n}]", each, kinds[n], f"{name}[{n}]") for n, each in enumerate(value)]
        )
