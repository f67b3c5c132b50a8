"""Changed copies of a function's syntax tree, and running one in the function's place."""

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType
from typing import Any

from scriptref.usercode.sources import UserFunction

Rebuild = Callable[[Any, Any], Any]
"""Given a node and its copy, what to put in its place. For a statement that may be a list."""


def rebuilt(node: Any, change: Rebuild) -> Any:
    """A copy of `node`, with `change` made to each node from the leaves upwards."""
    fields = {}
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            items = (rebuilt(item, change) if isinstance(item, ast.AST) else item for item in value)
            fields[name] = [each for item in items for each in (item if isinstance(item, list) else [item])]
        else:
            fields[name] = rebuilt(value, change) if isinstance(value, ast.AST) else value
    return change(node, ast.copy_location(type(node)(**fields), node))


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def call_of(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


@contextmanager
def running(bodies: Iterable[tuple[UserFunction, ast.FunctionDef]]) -> Iterator[None]:
    """Have each function run another tree for the length of a block, whoever holds a reference to it."""
    with ExitStack() as stack:
        for definition, tree in bodies:
            function, code = definition.function, _compiled(definition, tree)
            if code.co_freevars == function.__code__.co_freevars:
                stack.callback(setattr, function, "__code__", function.__code__)
                function.__code__ = code
        yield


def _compiled(definition: UserFunction, tree: ast.FunctionDef) -> CodeType:
    """Compiled inside a function that has its free variables, and a class that mangles its private names."""
    old = definition.function.__code__
    owner = definition.source.around(definition.node, ast.ClassDef)
    name = owner.name if owner else "_"
    shared = "" if name in old.co_freevars else f"global {name}"
    frame: Any = ast.parse(f"def _({', '.join(old.co_freevars)}):\n {shared}\n class {name}: pass")
    frame.body[0].body[-1].body = [tree]
    code = compile(ast.fix_missing_locations(frame), old.co_filename, "exec", dont_inherit=True)
    for _ in range(3):
        code = [each for each in code.co_consts if isinstance(each, CodeType)][-1]
    return code
