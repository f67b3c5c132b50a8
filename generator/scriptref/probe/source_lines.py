"""A quicker `inspect.getsourcelines`, on which scripting otherwise spends a tenth of its time.

For each class, Python's own parses the whole file, and for each function it tokenises the body in Python.
"""

import ast
import inspect
import linecache
import re
from contextlib import suppress
from functools import cache
from typing import Any

_original = inspect.getsourcelines


def speed_up() -> None:
    """Replace it in this process, which must be one in which no source file changes."""
    inspect.getsourcelines = source_lines


def source_lines(object: Any) -> tuple[list[str], int]:
    target = inspect.unwrap(object)
    target = getattr(target, "__func__", target)
    if (inspect.isfunction(target) or inspect.isclass(target)) and (file := inspect.getsourcefile(target)):
        first = (
            _class_line(file, target.__name__) if inspect.isclass(target) else target.__code__.co_firstlineno
        )
        if first and (block := _block(file, first)):
            return list(block), first
    return _original(object)


@cache
def _class_line(file: str, name: str) -> int | None:
    """The line of a class, if it is the only one of its name and has no decorator."""
    text = "".join(linecache.getlines(file))
    found = list(re.finditer(rf"\bclass +{re.escape(name)}\b", text))
    if text and not found:
        raise OSError("could not find class definition")
    plain = len(found) == 1 and text[: found[0].start()].endswith("\n\n")
    return text.count("\n", 0, found[0].start()) + 1 if plain else None


@cache
def _block(file: str, first: int) -> tuple[str, ...]:
    """A definition ends before the first line indented no deeper, if what is above that line parses."""
    lines = linecache.getlines(file)[first - 1 :]
    start = re.match(r"([ \t]*)(@|def |class )", lines[0]) if lines else None
    if not start:
        return ()
    inside = re.compile(rf"{start[1]}[ \t]|\s*(#|$)")
    for end in range(1, len(lines) + 1):
        if end == len(lines) or not inside.match(lines[end]):
            with suppress(SyntaxError):
                # An indented definition parses as the body of an `if`, which takes one line.
                tree = ast.parse("".join(["if 1:\n" if start[1] else "\n", *lines[:end]]))
                return tuple(lines[: (tree.body[0].end_lineno or 0) - 1])
    return ()
