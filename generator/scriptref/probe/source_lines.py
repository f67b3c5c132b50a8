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

_original, _original_file = inspect.getsourcelines, inspect.getsourcefile


def source_file(object: Any) -> str | None:
    """Python's own asks the disk each time."""
    code = (
        getattr(getattr(object, "__func__", object), "__code__", None) if inspect.isroutine(object) else None
    )
    return code.co_filename if code and code.co_filename in linecache.cache else _original_file(object)


def source_lines(object: Any) -> tuple[list[str], int]:
    target = inspect.unwrap(object)
    target = getattr(target, "__func__", target)
    if (inspect.isfunction(target) or inspect.isclass(target)) and (file := source_file(target)):
        name = target.__qualname__.rpartition(".")[2]
        first = _class_line(file, name) if inspect.isclass(target) else target.__code__.co_firstlineno
        if first and (block := _block(file, first)):
            return list(block), first
    return _original(object)


@cache
def _class_line(file: str, name: str) -> int | None:
    """The line of a class, if it is the only one of its name and has no decorator."""
    text = "".join(linecache.getlines(file))
    found = _class_words(file).get(name, [])
    if text and not found:
        raise OSError("could not find class definition")
    plain = len(found) == 1 and text.endswith("\n\n", 0, found[0])
    return text.count("\n", 0, found[0]) + 1 if plain else None


@cache
def _class_words(file: str) -> dict[str, list[int]]:
    """Each place at which the word `class` stands, by the name that follows it."""
    places: dict[str, list[int]] = {}
    # A pattern that starts with plain text is searched for many times sooner than one that starts with `\b`.
    for found in re.finditer(r"class(?<=\bclass) +(?=(\w+))", "".join(linecache.getlines(file))):
        places.setdefault(found[1], []).append(found.start())
    return places


@cache
def _block(file: str, first: int) -> tuple[str, ...]:
    """A definition ends before the first line indented no deeper, if what is above that line parses."""
    lines, top = linecache.getlines(file), first - 1
    start = re.match(r"([ \t]*)(@|def |class )", lines[top]) if top < len(lines) else None
    if not start:
        return ()
    inside = re.compile(rf"{start[1]}[ \t)]|\s*(#|$)")
    headers = (f"{start[1]}def ", f"{start[1]}async ", f"{start[1]}class ")
    header = next((at for at in range(top, len(lines)) if lines[at].startswith(headers)), len(lines))
    for end in range(header + 1, len(lines) + 1):
        if end == len(lines) or not inside.match(lines[end]):
            if block := _plain_block(lines[top:end], lines[end : end + 1], start[1]):
                return block
            with suppress(SyntaxError):
                # An indented definition parses as the body of an `if`, which takes one line.
                tree = ast.parse("".join(["if 1:\n" if start[1] else "\n", *lines[top:end]]))
                return tuple(lines[top : top + (tree.body[0].end_lineno or 0) - 1])
    return ()


def _plain_block(lines: list[str], following: list[str], indent: str) -> tuple[str, ...]:
    """`lines`, if they are plainly whole: a definition follows, and no string is left open."""
    text = "".join(lines)
    is_open = text.count('"""') % 2 or "'''" in text
    if is_open or (following and not re.match(rf"({indent})?(@|def |class )", following[0])):
        return ()
    last = max(index for index, line in enumerate(lines) if line.strip())
    # A last line that looks like a comment may be the end of a string.
    return () if lines[last].lstrip().startswith("#") else tuple(lines[: last + 1])
