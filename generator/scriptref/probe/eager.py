"""What Python accepts: an API's parameter names, and whether it would take a given call."""

import ast
import inspect
import re
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import torch
from msgspec import structs
from torch.overrides import TorchFunctionMode

from scriptref.backend import compat
from scriptref.probe.calls import Call, by_position, literal_of
from scriptref.probe.names import Subject, is_pythons
from scriptref.probe.types import example_of
from scriptref.script.types import parse_type


@dataclass(frozen=True, slots=True)
class EagerSignature:
    """Parameter names. `positional` has them in order, and `keywords` those that may be written."""

    positional: tuple[str, ...]
    keywords: tuple[str, ...]
    variadic: str | None


class _StopAfterParsing(TorchFunctionMode):
    """torch checks the arguments of a call before it asks a mode, so nothing is computed."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return None


def accepts(call: Call) -> bool:
    """Whether Python is known to take this call. A Python function is judged by names, and is never run."""
    function = call.subject.value
    native, builtin = compat.is_native(function), is_pythons(call.subject.namespace)
    signature = None if native or builtin else _signature(function)
    if not signature and not _has_examples(call):
        return False
    # `dict.update` takes any keyword, and means something else by it.
    if builtin and call.keywords - {name for each in signatures_of(call.subject) for name in each.keywords}:
        return False
    # Only a builtin is really run, and so can change what it is given.
    example = _example if builtin or not (native or signature) else _shared_example
    arguments = [example(call.receiver)] if call.receiver else []
    keywords = {}
    for each in call.parameters:
        value = example(each.type)
        if each.kind in ("positional", "keyword_only"):
            keywords[each.name] = value
        else:
            arguments += [value] * (2 if each.kind == "variadic" else 1)
    try:
        with _StopAfterParsing() if native else nullcontext():
            (signature.bind if signature else function)(*arguments, **keywords)
    except Exception as error:
        # Any other error means that the arguments were taken, and only our made-up values were wrong.
        return not isinstance(error, TypeError)
    return True


def fit(call: Call) -> Call | None:
    """The most of `call` that is valid Python too, or None if the name reaches that overload by accident."""
    if not _has_examples(call):
        return call
    if accepts(call):
        return _with_keyword_only(call)
    positional = [each for each in call.parameters if each.kind != "keyword_only"]
    required_keywords = [each for each in call.required if each.kind == "keyword_only"]
    for count in range(len(positional) + 1):
        kept = [*by_position(positional[:count]), *(p for p in positional[count:] if p.default is None)]
        if accepts(call.taking([*kept, *required_keywords])):
            return _with_keyword_only(_with_optional(call, count))
    return None


def _with_keyword_only(call: Call) -> Call:
    """Mark the parameters that Python takes only by keyword, though the schema has them by position."""
    parameters = list(call.parameters)
    for index in reversed(range(len(parameters))):
        if parameters[index].kind == "positional":
            if accepts(call.taking(by_position(parameters))):
                break
            parameters[index] = structs.replace(parameters[index], kind="keyword_only")
    return call.taking(parameters)


def _with_optional(call: Call, count: int) -> Call:
    """Add the optional parameters that Python takes to a call whose first `count` go by position."""
    kept, rest = list(by_position(call.parameters[:count])), list(call.parameters[count:])
    while rest:
        each = rest.pop(0)
        later = [other for other in rest if other.default is None]
        options = [[*kept, each], list(by_position([*kept, each]))]
        taken = (
            options[0]
            if each.default is None
            else next((o for o in options if accepts(call.taking(o + later))), None)
        )
        if taken:
            kept = taken
        else:
            # Past a parameter that is left out, nothing can be reached by position.
            rest = [structs.replace(other, kind="keyword_only") for other in rest]
    return call.taking(kept)


def _signature(function: Any) -> inspect.Signature | None:
    if inspect.isfunction(function):
        return _cached_signature(function)
    return (
        None
        if compat.is_native(function) and not getattr(function, "__text_signature__", None)
        else _read_signature(function)
    )


def _read_signature(function: Any) -> inspect.Signature | None:
    # A dispatcher takes `*args, **kwargs`, and hands them to functions that all have one signature.
    while dispatch := compat.boolean_dispatch(function):
        function = dispatch[2][False]
    if isinstance(function, torch.ScriptFunction):
        [schema] = compat.scripted_schemas(function)
        return inspect.Signature(list(map(_as_in_python, schema.arguments)))
    try:
        return inspect.signature(function)
    except (ValueError, TypeError):
        return None


def _as_in_python(argument: Any) -> inspect.Parameter:
    each = inspect.Parameter
    kind = each.KEYWORD_ONLY if argument.kwarg_only else each.POSITIONAL_OR_KEYWORD
    default = argument.default_value if argument.has_default_value() else each.empty
    return each(argument.name, kind, default=default)


_cached_signature = cache(_read_signature)


def _has_examples(call: Call) -> bool:
    types = [each.type for each in call.parameters if not literal_of(each)]
    return all(map(example_of, [call.receiver, *types] if call.receiver else types))


def _example(shown: str) -> Any:
    code = _example_code(shown)
    return code and eval(code, {"torch": torch, "shape": (2, 2)})


_shared_example = cache(_example)


@cache
def _example_code(shown: str) -> Any:
    # torch takes a list wherever it takes `int | List[int]`, but not always an int.
    source = example_of(str(parse_type(shown).unsized()))
    return source and compile(source, "<example>", "eval")


@lru_cache(maxsize=1)
def signatures_of(subject: Subject) -> list[EagerSignature]:
    """What Python, the stubs or the docstring declare. The last two can be wrong, so ask `accepts`."""
    skipped = 1 if subject.receiver else 0
    if signature := _signature(subject.value):
        declared = list(signature.parameters.values())[skipped:]
        return [
            EagerSignature(
                tuple(p.name for p in declared if p.kind <= p.POSITIONAL_OR_KEYWORD),
                tuple(p.name for p in declared if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)),
                next((p.name for p in declared if p.kind is p.VAR_POSITIONAL), None),
            )
        ]
    if not compat.is_native(subject.value):
        return []
    stubbed = stubs().get((bool(subject.receiver), subject.value.__name__), [])
    documented = re.findall(
        r"^\s*(?:\.\. \w+:: )?[\w.]+\((.*)\)(?: ->.*)?$",
        (subject.value.__doc__ or "").strip().partition("\n")[0],
    )
    parsed = [*(_parsed(text, skipped) for text in stubbed), *(_parsed(text, 0) for text in documented)]
    return list(filter(None, parsed))


@cache
def _parsed(parameters: str, skipped: int) -> EagerSignature | None:
    try:
        function = ast.parse(f"def f({parameters}): ...").body[0]
    except SyntaxError:
        return None
    assert isinstance(function, ast.FunctionDef)
    declared = function.args
    return EagerSignature(
        tuple(each.arg for each in (*declared.posonlyargs, *declared.args))[skipped:],
        tuple(each.arg for each in (*declared.args, *declared.kwonlyargs) if each.arg != "self"),
        declared.vararg.arg if declared.vararg else None,
    )


@cache
def stubs() -> dict[tuple[bool, str], list[str]]:
    """The parameter lists in the wheel's stubs, by whether they are a tensor's method, and by name.

    Parsing those files whole would take longer than the probes that use them.
    """
    found: dict[tuple[bool, str], list[str]] = {}
    for file, cls in compat.STUBS.items():
        path = Path(torch.__file__).parent / "_C" / file
        text = path.read_text(encoding="utf-8") if path.exists() else ""
        if cls:
            text = re.split(r"\nclass ", re.split(rf"\nclass _?{cls}\b", text)[-1])[0]
        for name, parameters in re.findall(
            rf"\n{'    ' if cls else ''}def (\w+)\((.*?)\) ->", text, re.DOTALL
        ):
            found.setdefault((bool(cls), name), []).append(parameters)
    return found
