"""The statements that a recording writes, and their text."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

import torch

VARIABLE, ATTRIBUTE = "§", "¶"
"""In code, a variable or an attribute is one of these and a number. No literal holds either."""
WHOLE_FLOAT = "¤"
"""This and its digits stand for a float that has to be an attribute, since torch would save it as an int,
or merge -0.0 with 0.0.
"""
_NAME = re.compile(rf"[{VARIABLE}{ATTRIBUTE}{WHOLE_FLOAT}]\d+")

GuardKind = Literal["decision", "tested kind", "kind", "check", "handler"]
"""`kind` is about an input's rank or dtype, which the code has read, and `tested kind` about one that it may
branch on. Where a `check` fails, Python raises too. A `handler` stands for a `try`."""
ALL_GUARDS: tuple[GuardKind, ...] = get_args(GuardKind)


@dataclass(frozen=True, slots=True)
class SourceLine:
    file: str
    number: int


@dataclass(slots=True)
class Assignment:
    """With no `target`, `code` is a whole statement. `constant` is its value, if that never changes.

    One with a `fault` can't be written, which matters only if its value is needed.
    """

    target: str
    code: str
    line: SourceLine
    has_effect: bool = False
    constant: torch.Tensor | None = None
    fault: str = ""


@dataclass(frozen=True, slots=True)
class FileGuard:
    """The file raises unless `test` holds. With a `choice`, the other way can be recorded by itself.

    One that `is_of_call` is about which arguments are given, and fixes no decision of the code's.
    """

    test: str
    kind: GuardKind
    message: str
    line: SourceLine
    choice: int | None = None
    is_of_call: bool = False

    @property
    def error(self) -> str:
        """What the file says. It has no folder, which would tell of the machine that saved it."""
        return f"{Path(self.line.file).name}:{self.line.number}: this file {self.message}"


@dataclass(frozen=True, slots=True)
class Branching:
    test: str
    then: "Block"
    otherwise: "Block"
    line: SourceLine


@dataclass(frozen=True, slots=True)
class Repetition:
    """`test` is a variable, which the body sets anew."""

    test: str
    body: "Block"
    line: SourceLine


Statement = Assignment | FileGuard | Branching | Repetition
Block = list[Statement]


def walk(block: Block) -> Iterator[Statement]:
    for each in block:
        yield each
        if isinstance(each, Branching):
            yield from walk(each.then + each.otherwise)
        elif isinstance(each, Repetition):
            yield from walk(each.body)


def names_read(block: Block) -> set[str]:
    return {name for each in walk(block) for name in _reads(each)}


def _reads(statement: Statement) -> list[str]:
    if isinstance(statement, Assignment):
        return [] if statement.constant is not None else _NAME.findall(statement.code)
    return _NAME.findall(statement.test)


def pruned(block: Block, attributes: Collection[str], guards: Collection[GuardKind]) -> Block:
    """Only what the result, an effect, these kinds of guard or a later read of these attributes needs."""
    needed = set(attributes)

    def kept(statements: Block) -> Block:
        found: Block = []
        for each in reversed(statements):
            match each:
                case Assignment(target, has_effect=has_effect):
                    is_needed = has_effect or not needed.isdisjoint(_NAME.findall(target))
                case FileGuard(kind=kind):
                    is_needed = kind in guards
                case Branching():
                    each = replace(each, then=kept(each.then), otherwise=kept(each.otherwise))
                    is_needed = bool(each.then or each.otherwise)
                case Repetition():
                    each = replace(each, body=kept(each.body))
                    is_needed = bool(each.body)
            if is_needed:
                needed.update(name for name in _reads(each) if name.startswith(VARIABLE))
                found.append(each)
        return found[::-1]

    # A loop's last statements may be needed by its first.
    while True:
        count, result = len(needed), kept(block)
        if len(needed) == count:
            return result


def lines_of(
    block: Block, attribute: Callable[[str | torch.Tensor], str]
) -> list[tuple[str, SourceLine | None]]:
    """The code of a method's body, with the model's line for each assignment.

    `attribute` spells an attribute's mark, or a constant. Variables are numbered as they come.
    """
    variables: dict[str, str] = {}

    def spelled(mark: re.Match[str]) -> str:
        name = mark[0]
        return attribute(name) if name[0] != VARIABLE else variables.setdefault(name, f"_v{len(variables)}")

    def lines(statements: Block, margin: str) -> Iterator[tuple[str, SourceLine | None]]:
        for each in statements:
            match each:
                case Assignment(target, code, constant=constant):
                    value = code if constant is None else attribute(constant)
                    yield f"{margin}{target} = {value}" if target else margin + value, each.line
                case FileGuard(test):
                    yield f"{margin}if not ({test}):", None
                    yield f"{margin} raise Exception({string_literal(each.error)})", None
                case Branching(test, then, otherwise):
                    yield f"{margin}if {test}:", None
                    yield from lines(then, margin + " ")
                    yield f"{margin}else:", None
                    yield from lines(otherwise, margin + " ")
                case Repetition(test, body):
                    yield f"{margin}while {test}:", None
                    yield from lines(body, margin + " ")
        if not statements:
            yield f"{margin}pass", None

    return [(_NAME.sub(spelled, text), line) for text, line in lines(block, "    ")]


def string_literal(text: str) -> str:
    """The compiler knows octal escapes, and no others for what isn't ASCII."""
    data = text.encode(errors="replace")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:03o}" for c in data) + '"'
