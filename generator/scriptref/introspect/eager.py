"""What Python accepts: an API's parameter names, and whether it would take a given call."""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from msgspec import structs
from torch.overrides import TorchFunctionMode

from scriptref.introspect import compat
from scriptref.introspect.calls import Call, by_position, literal_of
from scriptref.introspect.names import PYTHON_NAMESPACES, Subject
from scriptref.introspect.types import example_of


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
    """Whether Python would take this call. A Python function is judged by names alone, and is never run."""
    subject = call.subject
    native = compat.is_native(subject.value)
    checks_types = native or subject.namespace in PYTHON_NAMESPACES
    if checks_types and not all(example_of(shown) for _, shown in call.variables()):
        return True
    arguments = [_example(call.receiver)] if call.receiver else []
    keywords = {}
    for each in call.parameters:
        value = literal_of(each) or _example(each.type)
        if each.kind in ("positional", "keyword_only"):
            keywords[each.name] = value
        else:
            arguments += [value] * (2 if each.kind == "variadic" else 1)
    try:
        if checks_types:
            with _StopAfterParsing() if native else nullcontext():
                subject.value(*arguments, **keywords)
        else:
            inspect.signature(subject.value).bind(*arguments, **keywords)
    except TypeError:
        return False
    except Exception:
        # The arguments were taken, and only our made-up values were wrong for it.
        return True
    return True


def fit(call: Call) -> Call | None:
    """The most of `call` that is valid Python too, or None if the name reaches that overload by accident."""
    if accepts(call):
        return call
    positional = [each for each in call.parameters if each.kind != "keyword_only"]
    required_keywords = [each for each in call.required if each.kind == "keyword_only"]
    for count in range(len(positional) + 1):
        kept = [*by_position(positional[:count]), *(p for p in positional[count:] if p.default is None)]
        if accepts(call.taking([*kept, *required_keywords])):
            return _with_optional(call, count)
    return None


def _with_optional(call: Call, count: int) -> Call:
    """Add the optional parameters that Python takes to a call whose first `count` go by position."""
    parameters = list(by_position(call.parameters, count))
    for each in [p for p in parameters[count:] if p.default is not None]:
        index = (
            parameters.index(each)
            if each in parameters
            else parameters.index(structs.replace(each, kind="keyword_only"))
        )
        needed = [p for p in parameters if p.default is None or p.kind == "positional_only"]
        if accepts(call.taking([*needed, parameters[index]])):
            continue
        leading = by_position(parameters[: index + 1])
        if parameters[index].kind != "keyword_only" and accepts(
            call.taking([*leading, *(p for p in parameters[index + 1 :] if p.default is None)])
        ):
            parameters[: index + 1] = leading
        else:
            parameters[index:] = [structs.replace(p, kind="keyword_only") for p in parameters[index + 1 :]]
    return call.taking(parameters)


def _example(shown: str) -> Any:
    code = _example_code(shown)
    return code and eval(code, {"torch": torch, "shape": (2, 2)})


@cache
def _example_code(shown: str) -> Any:
    # torch takes a list wherever it takes `int | List[int]`, but not always an int.
    source = example_of(re.sub(r"\w+ \| ", "", shown))
    return source and compile(source, "<example>", "eval")


def signatures_of(subject: Subject) -> list[EagerSignature]:
    """What Python, the stubs or the docstring declare. Stubs and docstrings can be wrong, so ask `accepts`."""
    skipped = 1 if subject.receiver else 0
    with suppress(ValueError, TypeError):
        declared = list(inspect.signature(subject.value).parameters.values())[skipped:]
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
    return [*_parsed(stubbed, skipped), *_parsed(documented, 0)]


def _parsed(parameter_lists: list[str], skipped: int) -> Iterator[EagerSignature]:
    for text in parameter_lists:
        with suppress(SyntaxError):
            function = ast.parse(f"def f({text}): ...").body[0]
            assert isinstance(function, ast.FunctionDef)
            declared = function.args
            yield EagerSignature(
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
