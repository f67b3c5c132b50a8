"""Read an operator schema from its text, with no torch: most releases in the history aren't installed."""

import re
from dataclasses import dataclass
from functools import cache

_ALIAS = re.compile(r"\((?:[\w*|]+!?|!)(?: -> [\w*|]+)?\)")
_RESPELLED = {
    "SymInt": "int",
    "SymBool": "bool",
    "SymFloat": "float",
    "DeviceIndex": "int",
    "ScalarType": "int",
    "Layout": "int",
    "MemoryFormat": "int",
    "QScheme": "int",
}


@dataclass(frozen=True, slots=True)
class Argument:
    """`type` is as the compiler sees it: `SymInt[2]?` is `int[2]?`, `ScalarType` is `int`, no aliases."""

    name: str
    type: str
    default: str | None
    keyword_only: bool


@dataclass(frozen=True, slots=True)
class Schema:
    """Two schemas are equal if they differ only in spelling."""

    name: str
    overload: str
    arguments: tuple[Argument, ...]
    variadic: bool
    returns: tuple[str, ...]


@cache
def parse_schema(text: str) -> Schema:
    """Raises `ValueError` if `text` is not a schema."""
    head = re.match(r"(\w+::\w+)(?:\.(\w*))?(?=\()", text)
    if not head:
        raise ValueError(f"{text!r} is not an operator schema")
    bracketed = _split(text[head.end() :], " ")[0]
    inside, result = bracketed[1:-1], text[head.end() + len(bracketed) :].removeprefix(" -> ")
    arguments, keyword_only, variadic = [], False, False
    for part in _split(inside, ","):
        if part in ("*", "..."):
            keyword_only, variadic = keyword_only or part == "*", part == "..."
            continue
        declared, _, default = part.partition("=")
        written, _, name = declared.rpartition(" ")
        arguments.append(Argument(name, _plain(written), _default(written, default), keyword_only))
    results = _split(result[1:-1], ",") if result.startswith("(") and result.endswith(")") else [result]
    returns = tuple(_plain(_split(each, " ")[0]) for each in results)
    return Schema(head[1], head[2] or "", tuple(arguments), variadic, returns)


def _default(written: str, default: str) -> str | None:
    """Releases print the default of an `int[2]` as `1` or as `[1, 1]`."""
    items = set(default.strip("[]").split(", "))
    return (
        items.pop() if re.search(r"\[\d+]", written) and len(items) == 1 and default != "[]" else default
    ) or None


def _plain(written: str) -> str:
    # `Future(t)` holds a type, where `Tensor(a)` holds an alias.
    bare = re.sub(rf"(?<!Future)(?<!Await)(?<!RRef){_ALIAS.pattern}", "", written)
    return re.sub(r"\w+", lambda match: _RESPELLED.get(match[0], match[0]), bare)


def _split(text: str, separator: str) -> list[str]:
    """Split at the separators that are outside brackets and strings."""
    parts, depth, start = [], 0, 0
    for token in re.finditer(rf'"(?:\\.|[^"\\])*"|[][()]|{separator}', text):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if token[0] == separator and not depth:
            parts.append(text[start : token.start()])
            start = token.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]
