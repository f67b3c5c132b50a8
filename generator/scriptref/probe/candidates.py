"""The calls that might compile for an API. The compiler decides which do."""

import inspect
import keyword
import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
from msgspec import structs

from scriptref.backend import compat
from scriptref.catalog.records import Parameter
from scriptref.probe.calls import Call, by_position
from scriptref.probe.names import Subject, is_pythons
from scriptref.probe.types import shown_type
from scriptref.script.types import parse_type

GUESSED_TYPES = ("Tensor", "int", "float", "str", "bool", "List[int]", "List[Tensor]")
_ENUMS = {
    "torch.dtype": torch.dtype,
    "torch.layout": torch.layout,
    "torch.memory_format": torch.memory_format,
}


def from_operators(subject: Subject) -> list[Call]:
    """A call for each overload that the name may reach, less those that belong to another name."""
    schemas = [schema for name in _operators(subject) for schema in compat.schemas_of(name)]
    # A schema that ends in `...` doesn't say what it takes.
    schemas = [schema for schema in schemas if "...)" not in str(schema)]
    if subject.receiver:
        calls = [call for schema in schemas if (call := _method_call(subject, schema))]
    else:
        calls = [
            Call(subject, _as_function(parameters_of(each)), operator=each.name, returns=_returns(each))
            for each in _owned(subject, schemas)
        ]
    return sorted(calls, key=lambda call: ("out" in call.keywords, _is_loose(call)))


def from_class_schemas(subject: Subject) -> list[Call]:
    """Calls of a C++ class. Its arguments have made-up names, and the first is the object."""
    return [Call(subject, by_position(parameters_of(each)[1:]), subject.receiver) for each in subject.schemas]


def from_source(subject: Subject) -> list[Call]:
    """A call for each scripted form of a Python function. Raises what the compiler raises."""
    return [Call(subject, _required_by_keyword(each)) for each in _scripted(subject.value)]


def _scripted(function: object) -> Iterator[list[Parameter]]:
    dispatch = compat.boolean_dispatch(function)
    if not dispatch:
        yield from (list(parameters_of(schema)) for schema in compat.scripted_schemas(function))
        return
    name, default, functions = dispatch
    for value, chosen in functions.items():
        fixed = {"type": f"Literal[{value}]", "default": str(value) if value == default else None}
        for parameters in _scripted(chosen):
            yield [structs.replace(each, **fixed) if each.name == name else each for each in parameters]


def guessed(subject: Subject) -> Iterator[Call]:
    """Calls of a name that has no schema, starting with no argument and with one tensor."""
    if inspect.isclass(subject.value) and issubclass(subject.value, BaseException):
        base = Call(subject, statement="raise")
    elif inspect.isclass(subject.value) and hasattr(subject.value, "__enter__"):
        base = Call(subject, statement="with")
    else:
        base = Call(subject, receiver=subject.receiver)
    yield base
    for shown in GUESSED_TYPES:
        yield base.taking([Parameter("value", shown, kind="positional_only")])
    if annotated := _annotated(subject):
        yield base.taking(annotated)
        yield base.taking(by_position(annotated))


def parameters_of(schema: Any) -> tuple[Parameter, ...]:
    parameters = []
    for argument in schema.arguments:
        shown = shown_type(argument.real_type, broadcasts=bool(argument.N))
        default = _source_of(argument.default_value, shown) if argument.has_default_value() else None
        parameters.append(
            Parameter(argument.name, shown, default, "keyword_only" if argument.kwarg_only else "positional")
        )
    # `Tensor.uniform_` has a parameter named `from`, which no call can write.
    unwritable = [index for index, each in enumerate(parameters) if keyword.iskeyword(each.name)]
    return by_position(parameters, max(unwritable, default=-1) + 1)


def _operators(subject: Subject) -> list[str]:
    if subject.receiver:
        return [f"aten::{subject.attribute}"]
    if operator := compat.operator_of(subject.value):
        return [operator]
    if subject.namespace != "builtins":
        return []
    # The frontend's table of builtins isn't visible from Python: `abs` is prim::abs, `int` is aten::Int.
    return [f"prim::{subject.attribute}", f"aten::{subject.attribute}", f"aten::{subject.attribute.title()}"]


def _owned(subject: Subject, schemas: list[Any]) -> list[Any]:
    """`torch.sqrt` and `math.sqrt` share an operator. Overloads on tensors are torch's, others Python's."""
    on_tensors = [schema for schema in schemas if "Tensor" in str(schema).partition("(")[2]]
    if subject.namespace in ("math", "cmath"):
        return [schema for schema in schemas if not any(schema is each for each in on_tensors)]
    if is_pythons(subject.namespace) or subject.namespace.startswith("torch.ops."):
        return schemas
    return on_tensors or schemas


def _method_call(subject: Subject, schema: Any) -> Call | None:
    parameters = parameters_of(schema)
    receiver = next((each.type for each in parameters if each.name == "self"), None)
    if not receiver or parse_type(receiver).name != parse_type(str(subject.receiver)).name:
        return None
    return Call(
        subject, tuple(each for each in parameters if each.name != "self"), receiver, returns=_returns(schema)
    )


def _returns(schema: Any) -> str:
    types = [shown_type(each.real_type) for each in schema.returns] or ["None"]
    return types[0] if len(types) == 1 else f"Tuple[{', '.join(types)}]"


def _as_function(parameters: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
    """Users call a tensor `input` where the schema says `self`, and the compiler lets them."""
    if any(each.name == "input" for each in parameters):
        return parameters
    return tuple(
        structs.replace(p, name="input") if (p.name, p.type) == ("self", "Tensor") else p for p in parameters
    )


def _is_loose(call: Call) -> bool:
    return any(each.type in ("Number", "T") for each in call.required)


def _required_by_keyword(parameters: list[Parameter]) -> tuple[Parameter, ...]:
    """In Python, a required parameter after an optional one is keyword-only, as are those after it."""
    for index, each in enumerate(parameters):
        if each.default is None and any(earlier.default for earlier in parameters[:index]):
            return (
                *parameters[:index],
                *(structs.replace(p, kind="keyword_only") for p in parameters[index:]),
            )
    return tuple(parameters)


def _annotated(subject: Subject) -> tuple[Parameter, ...]:
    """The parameters of a Python class or method, as its annotations describe them."""
    try:
        declared = list(inspect.signature(subject.value, eval_str=True).parameters.values())
        types = [compat.annotation_type(each.annotation) for each in declared]
    except Exception:
        # No signature, or annotations that don't evaluate: there is nothing to go by.
        return ()
    parameters = [
        Parameter(
            each.name,
            shown_type(found) if found else "Tensor",
            None if each.default is each.empty else _source_of(each.default, "Any"),
            "keyword_only" if each.kind is each.KEYWORD_ONLY else "positional",
        )
        for each, found in zip(declared, types, strict=True)
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    return tuple(parameters[1:] if subject.receiver else parameters)


def _source_of(default: object, shown: str) -> str:
    wanted = parse_type(shown).required
    if wanted.name in _ENUMS and isinstance(default, int):
        return _enum_names(_ENUMS[wanted.name]).get(default, str(default))
    if isinstance(default, list) and wanted.size is not None and len(set(default)) == 1:
        return repr(default[0])
    if isinstance(default, float) and not math.isfinite(default):
        return f"float('{default}')"
    return " ".join(repr(default).split()) if " at 0x" not in repr(default) else "..."


@cache
def _enum_names(enum: type) -> dict[int, str]:
    """The compiler holds dtypes, layouts and memory formats as ints. Ask it which is which."""
    names = sorted({str(value) for value in vars(torch).values() if isinstance(value, enum)})
    names = [name for name in names if hasattr(torch, name.removeprefix("torch."))]
    numbers = compat.define(
        f"def f():\n    return [{', '.join(names)}]\n", compat.resolver({"torch": torch})
    )()
    return dict(zip(numbers, names, strict=True))
