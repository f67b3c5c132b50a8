"""Where in the user's code a module was made, and from which arguments."""

import ast
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from torch import nn

from scriptref.backend.compiler_state import replaced
from scriptref.usercode.sources import Sources, UserFile
from scriptref.usercode.subjects import UserModel

_NOTE = "__scriptref_made_at__"
"""Kept on the module, so that its copies have it. The compiler skips a name with this prefix."""

_arguments: dict[type, tuple[nn.Module, inspect.BoundArguments]] = {}


@contextmanager
def noting_constructors(sources: Sources) -> Iterator[None]:
    """Note on each module that the block makes the user's nearest call that led to it, and its arguments."""
    usual = nn.Module.__init__

    def noted(module: nn.Module, *arguments: Any, **keywords: Any) -> None:
        usual(module, *arguments, **keywords)
        frame: Any = sys._getframe(1)
        _note_arguments(module, frame, sources)
        while frame and not sources.is_own(frame.f_code.co_filename):
            frame = frame.f_back
        if frame:
            span = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
            vars(module)[_NOTE] = (frame.f_code.co_filename, *span[1::2])

    with replaced(nn.Module, "__init__", noted):
        yield


def _note_arguments(module: nn.Module, frame: Any, sources: Sources) -> None:
    code = getattr(type(module).__init__, "__code__", None)
    if not code or not sources.is_own(code.co_filename) or type(module) in _arguments:
        return
    while frame and frame.f_code is not code:
        frame = frame.f_back
    if frame:
        parameters = list(inspect.signature(type(module).__init__).parameters.values())[1:]
        values = {each.name: frame.f_locals[each.name] for each in parameters if each.name in frame.f_locals}
        _arguments[type(module)] = module, inspect.BoundArguments(inspect.Signature(parameters), values)


def first_made() -> list[tuple[nn.Module, inspect.BoundArguments]]:
    """For each of the user's classes, the first module that was noted, with the arguments that made it."""
    return list(_arguments.values())


def constructor_call(module: nn.Module, subject: UserModel) -> tuple[UserFile, ast.AST] | None:
    """As it was noted. For a module that was made before `lint` began, the likeliest call in its owners."""
    file, *end = vars(module).get(_NOTE, ("",))
    if source := subject.sources.get(file):
        for node in source.parents:
            if isinstance(node, ast.Call) and [node.end_lineno, node.end_col_offset] == end:
                return source, node
    part = module
    while owned := next(_owners(part, subject), None):
        part, name = owned
        for cls in type(part).__mro__:
            if defined := subject.sources.class_definition(cls):
                found = _likeliest(defined[1], name, type(module).__name__)
                if found:
                    return defined[0], found
    return None


def _owners(module: nn.Module, subject: UserModel) -> Iterator[tuple[nn.Module, str]]:
    return (
        (each, name) for each in subject.modules for name, part in each.named_children() if part is module
    )


def _likeliest(owner: ast.ClassDef, attribute: str, class_name: str) -> ast.AST | None:
    def calls(node: ast.AST) -> list[ast.AST]:
        found = (each for each in ast.walk(node) if isinstance(each, ast.Call))
        return [call for call in found if ast.unparse(call.func).rpartition(".")[2] == class_name]

    assigned = [
        node.value
        for node in ast.walk(owner)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == f"self.{attribute}"
    ]
    return next(
        iter([*(call for value in assigned for call in calls(value)), *calls(owner), *assigned]), None
    )
