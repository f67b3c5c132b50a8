"""Calls through `super()`, which the compiler lacks."""

import ast
from collections.abc import Iterator
from typing import Any

from torch import nn

from scriptref.diagnosis.faults import Fault
from scriptref.rewrites.editor.edits import Insert, Replace, Split
from scriptref.rewrites.rules.inlining import inlined
from scriptref.rewrites.snippets import (
    Edits,
    code,
    is_first_call,
    near,
    rewrite,
    snake_case,
    unused_name,
)
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import UserFunction


def _calls_of_parent(fault: Fault, scope: Scope) -> Iterator[tuple[ast.Call, Any]]:
    """The calls through `super()` at a fault, each with the method that it reaches."""
    defined = fault.source.around(fault.node, ast.ClassDef)
    classes = type(scope.module).__mro__
    here = next((each for each in classes if defined and each.__name__ == defined.name), None)
    for node in dict.fromkeys([*near(fault), *fault.source.outwards(fault.node)]):
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super"), skipped), name)) if here:
                is_own = not skipped or scope.value(skipped[0]) is here
                # A subclass with other bases might reach another method.
                method = getattr(super(here, here), name, None)
                if is_own and all(method is getattr(super(here, each), name, None) for each in _heirs(here)):
                    yield node, method


def _heirs(cls: type) -> Iterator[type]:
    children: list[type] = cls.__subclasses__()
    for each in children:
        yield each
        yield from _heirs(each)


@rewrite
def inline_parent(fault: Fault, scope: Scope) -> Edits:
    """`super().forward(x)` becomes the parent's own line, if it has only one."""
    for call, method in _calls_of_parent(fault, scope):
        if text := inlined(method, call, scope, bound=True):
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
def loop_for_sequential(fault: Fault, scope: Scope) -> Edits:
    """`super().forward(x)` in a subclass of Sequential becomes a loop over `self`."""
    source, function = fault.source, scope.definition.node
    for call, method in _calls_of_parent(fault, scope):
        if method is nn.Sequential.forward and len(call.args) == 1 and is_first_call(source, call):
            layer, out = unused_name(function, "layer"), unused_name(function, "out")
            loop = f"{out} = {code(source, call.args[0])}\nfor {layer} in self:\n    {out} = {layer}({out})"
            yield [Insert(source, source.statement(call), loop), Replace(source, call, out)]
