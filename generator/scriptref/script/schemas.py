"""Read an operator schema from its text, with no torch: most releases in the history aren't installed."""

import re
from dataclasses import dataclass
from functools import cache

from scriptref.script.types import Type, parse_type, split_outside_brackets


@dataclass(frozen=True, slots=True)
class Argument:
    """`type` is as the compiler sees it: `SymInt[2]?` is `int[2]?`, `ScalarType` is `int`, no aliases."""

    name: str
    type: Type
    default: str | None
    keyword_only: bool


@dataclass(frozen=True, slots=True)
class Schema:
    """Two schemas are equal if they differ only in spelling."""

    name: str
    overload: str
    arguments: tuple[Argument, ...]
    variadic: bool
    returns: tuple[Type, ...]


@cache
def parse_schema(text: str) -> Schema:
    """Raises `ValueError` if `text` is not a schema."""
    head = re.match(r"(\w+::\w+)(?:\.(\w*))?(?=\()", text)
    if not head:
        raise ValueError(f"{text!r} is not an operator schema")
    bracketed = split_outside_brackets(text[head.end() :], " ")[0]
    inside, result = bracketed[1:-1], text[head.end() + len(bracketed) :].removeprefix(" -> ")
    arguments, keyword_only, variadic = [], False, False
    for part in split_outside_brackets(inside, ","):
        if part in ("*", "..."):
            keyword_only, variadic = keyword_only or part == "*", part == "..."
            continue
        declared, _, default = part.partition("=")
        written, _, name = declared.rpartition(" ")
        arguments.append(Argument(name, _plain(written), _default(written, default), keyword_only))
    results = (
        split_outside_brackets(result[1:-1], ",")
        if result.startswith("(") and result.endswith(")")
        else [result]
    )
    returns = tuple(_plain(split_outside_brackets(each, " ")[0]) for each in results)
    return Schema(head[1], head[2] or "", tuple(arguments), variadic, returns)


def _default(written: str, default: str) -> str | None:
    """Releases print the default of an `int[2]` as `1` or as `[1, 1]`."""
    items = set(default.strip("[]").split(", "))
    return (
        items.pop() if re.search(r"\[\d+]", written) and len(items) == 1 and default != "[]" else default
    ) or None


@cache
def _plain(written: str) -> Type:
    return parse_type(written).erased()
