"""A call of a function of one `return`, written out as its expression."""

import ast
import inspect
import textwrap
from typing import Any

import torch
from torch import nn

from scriptref.rewrites.editor.imports import spelled
from scriptref.rewrites.structure import (
    first_statement,
)
from scriptref.usercode.evidence import UNKNOWN, Scope, global_value
from scriptref.usercode.sources import (
    bound_names,
    reads,
)
from scriptref.usercode.trees import rebuilt

_TORCH_NAMES = ((torch, "torch"), (nn.functional, "torch.nn.functional"))


def inlined(function: Any, call: ast.Call, scope: Scope, bound: bool) -> str | None:
    """The expression that a function of one `return` gives for this call, if that can be written here."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
        given = (
            inspect.signature(function)
            .bind(
                *[ast.Name("self")] * bound,
                *call.args,
                **{str(each.arg): each.value for each in call.keywords},
            )
            .arguments
        )
    except (OSError, TypeError, SyntaxError):
        return None
    if (
        not isinstance(tree, ast.FunctionDef)
        or tree.decorator_list
        or not isinstance(body := first_statement(tree), ast.Return)
    ):
        return None
    source, written = scope.definition.source, {}
    names = [each.id for each in reads(body)]
    for name in names:
        if isinstance(argument := given.get(name), ast.expr):
            if isinstance(argument, ast.Starred) or (
                names.count(name) > 1 and any(isinstance(each, ast.Call) for each in ast.walk(argument))
            ):
                return None
            written[name] = argument
        elif (value := global_value(function, name)) is UNKNOWN:
            return None
        elif known := [text for each, text in _TORCH_NAMES if each is value]:
            written[name] = ast.Name(spelled(source, known[0]))
        elif scope.value(ast.Name(name)) is not value:
            return None
    if body.value is None or bound_names(body) or "super" in names:
        return None
    return ast.unparse(rebuilt(body.value, lambda old, new: written.get(getattr(old, "id", ""), new)))
