"""A quicker `inspect.getsourcelines`, on which scripting otherwise spends a tenth of its time.

For each class, Python's own parses the whole file, and for each function it tokenises the body in Python.
Only torch's own files are regular enough to be read by their looks. In any other, the parser decides.
"""

import ast
import inspect
import linecache
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import torch

_original, _original_file = inspect.getsourcelines, inspect.getsourcefile
_TORCH = f"{Path(torch.__file__).parent}{os.sep}"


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
        first = (
            _class_line(file, target.__qualname__)
            if inspect.isclass(target)
            else target.__code__.co_firstlineno
        )
        if first and (block := _block(file, first)):
            return list(block), first
    return _original(object)


@cache
def _class_line(file: str, name: str) -> int | None:
    """The line of a class of torch's, if it is the only one of its name and has no decorator."""
    if not file.startswith(_TORCH):
        return None
    text = "".join(linecache.getlines(file))
    found = _class_words(file).get(name.rpartition(".")[2], [])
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
    """A definition ends before the first line indented no deeper, if what is above that line is whole."""
    lines, top = linecache.getlines(file), first - 1
    start = re.match(r"([ \t]*)(@|def |class )", lines[top]) if top < len(lines) else None
    if not start:
        return ()
    indent = start[1]
    inside = re.compile(rf"\f*{indent}[ \t)]|\s*(#|$)")
    for end in range(top + 1, len(lines) + 1):
        if end == len(lines) or not inside.match(lines[end]):
            text, following = "".join(lines[top:end]), "".join(lines[end : end + 1])
            if (file.startswith(_TORCH) and _looks_whole(text, following, indent)) or _parses(text, indent):
                return _trimmed(lines[top:end])
    return ()


def _looks_whole(text: str, following: str, indent: str) -> bool:
    """Whether it goes beyond decorators, leaves no string open, and is followed by a definition."""
    has_header = any(f"\n{indent}{word} " in f"\n{text}" for word in ("def", "class"))
    is_open = text.count('"""') % 2 or "'''" in text
    return has_header and not is_open and bool(re.match(rf"({indent})?(@|def |class |$)", following))


def _parses(text: str, indent: str) -> bool:
    try:
        ast.parse(f"if 1:\n{text}" if indent else text)
    except SyntaxError:
        return False
    return True


def _trimmed(lines: list[str]) -> tuple[str, ...]:
    """Python keeps some of the comments at the end, and torch reads types from them."""
    while not lines[-1].strip():
        lines.pop()
    return tuple(inspect.getblock(lines) if lines[-1].lstrip().startswith("#") else lines)
