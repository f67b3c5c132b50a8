"""Functions and calls of a kind that the compiler doesn't follow."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import torch
from torch import nn

from scriptref.lint.evidence import UNKNOWN, Scope, global_value
from scriptref.lint.faults import Fault
from scriptref.lint.finding.causes import missing_attribute
from scriptref.lint.fixing.edits import AddParameter, Edit, Enclose, Insert, Remove, Replace, Split
from scriptref.lint.rewrites.writing import (
    Edits,
    code,
    first_statement,
    module_rewrite,
    near,
    rewrite,
    siblings,
    snake_case,
    spelled,
    unused_name,
)
from scriptref.lint.sources import UserFunction, bound_names, reads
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


def _calls_of_parent(fault: Fault, scope: Scope) -> Iterator[tuple[ast.Call, Any]]:
    """The calls through `super()` at a fault, each with the method that it reaches."""
    defined = fault.source.around(fault.node, ast.ClassDef)
    classes = type(scope.module).__mro__
    here = next((each for each in classes if defined and each.__name__ == defined.name), None)
    for node in dict.fromkeys([*near(fault), *fault.source.outwards(fault.node)]):
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super"), skipped), name)) if here:
                is_own = not skipped or scope.value(skipped[0]) is here
                if is_own and len(here.__bases__) == 1:
                    yield node, getattr(here.__bases__[0], name, None)


@rewrite
def inline_parent(fault: Fault, scope: Scope) -> Edits:
    """`super().forward(x)` becomes the parent's own line, if it has only one."""
    for call, method in _calls_of_parent(fault, scope):
        if text := _inlined(method, call, scope, bound=True):
            yield [Replace(fault.source, call, text)]


@rewrite
def name_parent_method(fault: Fault, scope: Scope) -> Edits:
    """A longer method of the user's `Base` moves to `_base_forward`, which it and its subclass both call."""
    for call, method in _calls_of_parent(fault, scope):
        parent = scope.evidence.subject.sources.definition(method)
        cls = parent and parent.source.around(parent.node, ast.ClassDef)
        if not parent or not cls or parent.node.decorator_list or parent.self_name != "self":
            continue
        source, node = parent.source, parent.node
        name = f"_{snake_case(cls.name).strip('_')}_{node.name.strip('_')}"
        if hasattr(scope.module, name) or node.args.vararg or node.args.kwarg or node.args.kwonlyargs:
            continue
        passed = ", ".join(each.arg for each in parent.parameters[1:])
        returns = f" -> {code(source, node.returns)}" if node.returns else ""
        declared = ", ".join(_declaration(parent, each) for each in parent.parameters)
        header = f"def {name}({declared}){returns}:"
        yield [
            Split(source, node, header, f"return self.{name}({passed})"),
            Replace(fault.source, call.func, f"self.{name}"),
        ]


def _declaration(function: UserFunction, parameter: ast.arg) -> str:
    text, default = code(function.source, parameter), function.default(parameter)
    return (
        f"{text}{' = ' if parameter.annotation else '='}{code(function.source, default)}" if default else text
    )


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
        top = source.statement(list(source.outwards(found[0]))[-2])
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
