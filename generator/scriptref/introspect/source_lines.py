"""A quicker `inspect.getsourcelines`, on which scripting otherwise spends a tenth of its time.

For each class, Python's own parses the whole file, and for each function it tokenises the body in Python.
"""

import ast
import inspect
import linecache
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
        key = target.__qualname__ if inspect.isclass(target) else target.__code__.co_firstlineno
        if getattr(target, "__name__", "") != "<lambda>" and (span := _spans(file).get(key)):
            return linecache.getlines(file)[span[0] - 1 : span[1]], span[0]
    return _original(object)


@cache
def _spans(file: str) -> dict[str | int, tuple[int, int | None]]:
    """The lines of a file's outer classes, by name, and of their methods and its functions, by first line."""
    spans: dict[str | int, tuple[int, int | None]] = {}
    for outer in ast.parse("".join(linecache.getlines(file))).body:
        for node in [outer, *outer.body] if isinstance(outer, ast.ClassDef) else [outer]:
            if isinstance(node, ast.FunctionDef) or (isinstance(node, ast.ClassDef) and node is outer):
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                spans.setdefault(
                    node.name if isinstance(node, ast.ClassDef) else first, (first, node.end_lineno)
                )
    return spans
