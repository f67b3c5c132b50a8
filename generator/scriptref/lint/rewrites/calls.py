"""Functions and calls of a kind that the compiler doesn't follow."""

import ast
import inspect
import re
import textwrap
from typing import Any

import torch
from torch import nn

from scriptref.lint.evidence import UNKNOWN, Scope, global_value
from scriptref.lint.faults import Fault
from scriptref.lint.fixing.edits import Edit, Enclose, Insert, Remove, Replace
from scriptref.lint.rewrites.writing import (
    Edits,
    code,
    first_statement,
    module_rewrite,
    near,
    rewrite,
    siblings,
    spelled,
)
from scriptref.lint.sources import bound_names, reads
from scriptref.lint.trees import rebuilt

_TORCH_NAMES = ((torch, "torch"), (nn.functional, "torch.nn.functional"))


@module_rewrite
def forward_for_call(fault: Fault) -> Edits:
    """`def __call__` becomes `def forward`, which nn.Module's own `__call__` calls."""
    if (
        fault.topic == "modules.dunder-call"
        and getattr(type(fault.module), "forward", None) is nn.Module.forward
    ):
        yield [Replace(fault.source, fault.node, "forward")]


@rewrite
def block_for_decorator(fault: Fault, scope: Scope) -> Edits:
    """`@torch.no_grad()` becomes a `with` block. The compiler looks names up in the decorator's module."""
    function = scope.definition.node
    for decorator in function.decorator_list:
        if (
            re.search("undefined value|python value of type", fault.said)
            and scope.value(getattr(decorator, "func", decorator)) is torch.no_grad
        ):
            body = Enclose(
                fault.source, first_statement(function), function.body[-1], "with torch.no_grad():"
            )
            yield [Remove(fault.source, decorator), body]


def _inlined(function: Any, call: ast.Call, scope: Scope, bound: bool) -> str | None:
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


@rewrite
def inline_parent(fault: Fault, scope: Scope) -> Edits:
    """`super().forward(x)` becomes the parent's own line, if it has only one."""
    defined = fault.source.around(fault.node, ast.ClassDef)
    classes = type(scope.module).__mro__
    here = next((each for each in classes if defined and each.__name__ == defined.name), None)
    for node in near(fault) if here and len(here.__bases__) == 1 else ():
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), name)) if here:
                if text := _inlined(getattr(here.__bases__[0], name, None), node, scope, bound=True):
                    yield [Replace(fault.source, node, text)]


@rewrite
def inline_none_test(fault: Fault, scope: Scope) -> Edits:
    """`exists(mask)` becomes the helper's own `mask is not None`, which the compiler learns from."""
    about_helper = len(scope.definition.node.body) == 1 and isinstance(fault.node, ast.arg)
    if about_helper or not any(
        word in fault.said for word in ("Optional", "None", "as a value", "(inferred)")
    ):
        return
    edits: list[Edit] = []
    for node in ast.walk(scope.definition.node):
        if (
            isinstance(node, ast.Call)
            and len(callees := scope.callees(node)) == 1
            and not callees[0].self_name
        ):
            text = _inlined(callees[0].function, node, scope, bound=False)
            plain = not any(
                isinstance(each, ast.Call | ast.Lambda) for part in node.args for each in ast.walk(part)
            )
            if text and plain and (" is None" in text or " is not None" in text):
                edits.append(Replace(fault.source, node, text))
    yield edits


@rewrite
def lift_function(fault: Fault, scope: Scope) -> Edits:
    """A nested function or a named lambda moves to the top of the file, and is passed what it closed over."""
    source, outer, statement = fault.source, scope.definition.node, fault.statement
    match statement:
        case ast.FunctionDef(name, arguments) if statement is not outer and not statement.decorator_list:
            text = code(source, statement)
        case ast.Assign([ast.Name(name)], ast.Lambda(arguments, body)):
            text = f"def {name}({ast.unparse(arguments)}):\n    return {code(source, body)}"
        case _:
            return
    inside = set(ast.walk(statement))
    own = bound_names(statement) | {each.arg for each in inside if isinstance(each, ast.arg)}
    captured = sorted({each.id for each in reads(statement)} & scope.definition.local_names - own)
    calls = [source.parents[each] for each in reads(outer) if each.id == name]
    bindings = [
        each
        for each in source.parents
        if getattr(each, "name", None) == name
        or (getattr(each, "id", None) == name and isinstance(getattr(each, "ctx", None), ast.Store))
    ]
    if (
        "self" in captured
        or len(bindings) > 1
        or global_value(scope.definition.function, name) is not UNKNOWN
    ):
        return
    if any(isinstance(each, ast.Nonlocal) for each in inside) or len(siblings(source, statement)) == 1:
        return
    edits: list[Edit] = []
    if captured:
        if not all(
            isinstance(each, ast.Call) and each not in inside and ast.unparse(each.func) == name
            for each in calls
        ):
            return
        first = ", ".join(captured)
        text = text.replace(f"{name}(", f"{name}({first}{', ' if arguments.args else ''}", 1)
        for call in (each for each in calls if isinstance(each, ast.Call)):
            rest = [code(source, each) for each in (*call.args, *call.keywords)]
            edits.append(Replace(source, call, f"{name}({', '.join([first, *rest])})"))
    top = source.statement(list(source.outwards(outer))[-2])
    yield [Insert(source, top, text, apart=True), Remove(source, statement), *edits]
