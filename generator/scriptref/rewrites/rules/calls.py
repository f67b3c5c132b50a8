"""Functions and calls of a kind that the compiler doesn't follow."""

import ast
import re
from types import FunctionType

import torch
from torch import nn

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.topics import missing_attribute
from scriptref.rewrites.editor.edits import AddParameter, Edit, Enclose, Insert, Remove, Replace
from scriptref.rewrites.rules.inlining import inlined
from scriptref.rewrites.snippets import (
    Edits,
    code,
    first_statement,
    module_rewrite,
    owner,
    rewrite,
    siblings,
    top_statement,
    unused_name,
)
from scriptref.usercode.evidence import UNKNOWN, Scope, global_value
from scriptref.usercode.sources import bound_names, reads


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


@rewrite
def ordinary_forward(fault: Fault, scope: Scope) -> Edits:
    """A static `forward` gets its `self`, unless the file calls it on the class."""
    source, function = fault.source, scope.definition.node
    on_class = any(isinstance(scope.value(each.value), type) for each in source.attributes["forward"])
    if fault.topic == "modules.static-method" and len(function.decorator_list) == 1 and not on_class:
        yield [Remove(source, function.decorator_list[0]), AddParameter(source, function, "self", first=True)]


@rewrite
def lift_lambda(fault: Fault, scope: Scope) -> Edits:
    """A lambda that an attribute holds becomes a function at the top of its file."""
    attribute = missing_attribute(fault)
    held = scope.value(attribute) if attribute else None
    if not attribute or not isinstance(held, FunctionType) or held.__name__ != "<lambda>" or held.__closure__:
        return
    if not (source := scope.evidence.subject.sources.get(held.__code__.co_filename)):
        return
    line = held.__code__.co_firstlineno
    found = [each for each in source.parents if isinstance(each, ast.Lambda) and each.lineno == line]
    if len(found) == 1 and not held.__defaults__:
        name = unused_name(source.tree, f"_{attribute.attr.strip('_')}")
        text = f"def {name}({ast.unparse(found[0].args)}):\n    return {code(source, found[0].body)}"
        top = top_statement(source, found[0])
        yield [Insert(source, top, text, apart=True), Replace(source, found[0], name)]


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
            text = inlined(callees[0].function, node, scope, bound=False)
            plain = not any(
                isinstance(each, ast.Call | ast.Lambda) for part in node.args for each in ast.walk(part)
            )
            if text and plain and (" is None" in text or " is not None" in text):
                edits.append(Replace(fault.source, node, text))
    yield edits


@rewrite
def lift_function(fault: Fault, scope: Scope) -> Edits:
    """A nested function or a named lambda moves out, and is passed what it closed over.

    It becomes a method if it uses `self`, and otherwise a function at the top of the file.
    """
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
    uses = [each for each in reads(outer) if each.id == name]
    calls = [each for use in uses if isinstance(each := source.parents[use], ast.Call) and each.func is use]
    if any(isinstance(each, ast.Nonlocal) for each in inside) or len(siblings(source, statement)) == 1:
        return
    if captured and (len(calls) < len(uses) or inside.intersection(calls)):
        return
    is_method = "self" in captured
    if not _is_free(name, statement, scope, is_method):
        return
    passed = [each for each in captured if each != "self"]
    new_name = f"_{name.lstrip('_')}" if is_method else name
    if first := ", ".join(["self"] * is_method + passed):
        text = text.replace(f"{name}(", f"{new_name}({first}{', ' if arguments.args else ''}", 1)
    edits: list[Edit] = []
    for call in calls if captured else []:
        given = ", ".join([*passed, *(code(source, each) for each in (*call.args, *call.keywords))])
        edits.append(Replace(source, call, f"{'self.' * is_method}{new_name}({given})"))
    before = outer if is_method else top_statement(source, outer)
    yield [Insert(source, before, text, apart=True), Remove(source, statement), *edits]


def _is_free(name: str, definition: ast.stmt, scope: Scope, as_method: bool) -> bool:
    """Whether a nested function can take its name with it, and hide nothing."""
    source = scope.definition.source
    if as_method:
        method = f"_{name.lstrip('_')}"
        if not owner(scope) or hasattr(scope.module, method) or source.attributes[method]:
            return False
    elif global_value(scope.definition.function, name) is not UNKNOWN:
        return False
    shared = source.parents[scope.definition.node] if as_method else source.tree
    others = set(ast.walk(shared)) - set(ast.walk(definition))
    return not any(
        getattr(each, "name", None) == name
        or (isinstance(each, ast.Name) and each.id == name and isinstance(each.ctx, ast.Store))
        for each in others
    )
