"""Writing new code in the manner of the user's file."""

import ast
import re
from itertools import takewhile
from typing import Any

from scriptref.rewrites.editor.edits import Insert
from scriptref.rewrites.editor.imports import spelled
from scriptref.rewrites.structure import first_statement, methods
from scriptref.script.types import Type
from scriptref.usercode.sources import UserFile

_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.ListComp, ast.Dict, ast.Constant)
_PLACEHOLDERS = {
    "Tensor": "torch.empty(0)",
    "int": "0",
    "float": "0.0",
    "bool": "False",
    "str": '""',
    "List": "[]",
}


def code(source: UserFile, node: Any) -> str:
    """A node as it is written, with its later lines moved left as far as its statement is indented."""
    line = source.lines[source.statement(node).lineno - 1]
    indent = line[: len(line) - len(line.lstrip())]
    return source.text(node).replace(f"\n{indent}", "\n")


def comments_above(source: UserFile, statement: ast.stmt) -> str:
    """The lines of comment that stand directly above a statement."""
    above = (line.strip() for line in source.lines[: statement.lineno - 1][::-1])
    return "".join(f"{line}\n" for line in list(takewhile(lambda line: line.startswith("#"), above))[::-1])


def operand(source: UserFile, node: ast.expr) -> str:
    """The same, safe to put beside any operator."""
    text = code(source, node)
    return (
        text if isinstance(node, _ATOMS) or (isinstance(node, ast.Tuple) and text[0] == "(") else f"({text})"
    )


def arguments_of(source: UserFile, call: ast.Call) -> str:
    return ", ".join(code(source, each) for each in (*call.args, *call.keywords))


def annotation(source: UserFile, found: Type) -> str:
    return spelled(source, re.sub(r"\bTensor\b", "torch.Tensor", str(found)).replace("NoneType", "None"))


def placeholder(source: UserFile, found: Type) -> str:
    """A value of a type, for a variable that is assigned before it is read. Empty if there is none."""
    return spelled(source, _PLACEHOLDERS.get(found.name, ""))


def unused_name(inside: ast.AST, wanted: str) -> str:
    taken = {getattr(each, field, None) for each in ast.walk(inside) for field in ("id", "arg", "name")}
    return next(
        name for name in (wanted, *(f"{wanted}_{n}" for n in range(2, len(taken) + 3))) if name not in taken
    )


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-zA-Z0-9])(?=[A-Z][a-z]{2})", "_", name).lower()


def in_class(source: UserFile, cls: ast.ClassDef, declaration: str) -> Insert:
    first = first_statement(cls)
    return Insert(source, first, declaration, apart=isinstance(first, ast.FunctionDef))


def in_constructor(source: UserFile, cls: ast.ClassDef, statement: str) -> Insert:
    """At the end of `__init__`, which is written if the class has none."""
    constructor = methods(cls).get("__init__")
    if constructor is None:
        text = f"def __init__(self, *args, **kwargs):\n    super().__init__(*args, **kwargs)\n    {statement}"
        return Insert(source, next(iter(methods(cls).values())), text, apart=True)
    last = constructor.body[-1]
    return Insert(source, last, statement, after=not isinstance(last, ast.Return))
