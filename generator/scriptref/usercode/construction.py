"""Where in the user's code a module was made."""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from torch import nn

from scriptref.backend.compiler_state import replaced
from scriptref.usercode.sources import Sources, UserFile
from scriptref.usercode.subjects import LintSubject

_NOTE = "__scriptref_made_at__"
"""Kept on the module, so that its copies have it. The compiler skips a name with this prefix."""


@contextmanager
def noting_constructors(sources: Sources) -> Iterator[None]:
    """Note on each module that the block makes the user's nearest call that led to it."""
    usual = nn.Module.__init__

    def noted(module: nn.Module, *arguments: Any, **keywords: Any) -> None:
        usual(module, *arguments, **keywords)
        frame: Any = sys._getframe(1)
        while frame and not sources.is_own(frame.f_code.co_filename):
            frame = frame.f_back
        if frame:
            span = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
            vars(module)[_NOTE] = (frame.f_code.co_filename, *span[1::2])

    with replaced(nn.Module, "__init__", noted):
        yield


def constructor_call(module: nn.Module, subject: LintSubject) -> tuple[UserFile, ast.AST] | None:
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


def _owners(module: nn.Module, subject: LintSubject) -> Iterator[tuple[nn.Module, str]]:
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
