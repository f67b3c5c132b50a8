"""Modules out of a container, chosen at run time or by a slice."""

import ast

from torch import nn

from scriptref.diagnosis.faults import Fault
from scriptref.rewrites.editor.edits import Edit, Enclose, Insert, Remove, Replace
from scriptref.rewrites.rules.containers import is_indexed, item_name
from scriptref.rewrites.snippets import (
    Edits,
    arguments_of,
    code,
    is_first_call,
    near,
    operand,
    rewrite,
    siblings,
    unused_name,
)
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import bound_names, reads

_FROM_A_SLICE = "has no attribute or method '__call__'"


@rewrite
def pick_in_loop(fault: Fault, scope: Scope) -> Edits:
    """`self.heads[name](x)` is computed in a loop over the heads, by the one whose key is `name`."""
    source, statement, function = fault.source, fault.statement, scope.definition.node
    if not isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr | ast.Return):
        return
    for node in near(fault):
        key, results = unused_name(function, "key"), unused_name(function, "picked")
        if not (choice := _choice(node, scope, key)):
            continue
        container, pairs, wanted = choice
        item, callees = item_name(container, scope, []), _stands_for(node, scope)
        calls = [source.parents[each] for each in callees or [node]]
        edits: list[Edit] = [Remove(source, statement)] if callees else []
        for call, callee in zip(calls, callees or [node], strict=True):
            if not (isinstance(call, ast.Call) and call.func is callee and is_first_call(source, call)):
                break
            loop = f"for {key}, {item} in {pairs}:\n    if {wanted}:\n"
            loop += f"        {results}.append({item}({arguments_of(source, call)}))"
            edits += [
                Insert(source, source.statement(call), f"{results} = []\n{loop}"),
                Replace(source, call, f"{results}[0]"),
            ]
        else:
            if len(set(map(source.statement, calls))) == len(calls):
                yield edits


def _stands_for(value: ast.expr, scope: Scope) -> list[ast.expr]:
    """The reads of the variable that `value` is assigned to, if `value` could stand in the place of each."""
    source = scope.definition.source
    match statement := source.statement(value):
        case ast.Assign([ast.Name(name)], assigned) if assigned is value:
            uses: list[ast.expr] = [each for each in reads(scope.definition.node) if each.id == name]
            block = siblings(source, statement)
            later = block[block.index(statement) + 1 :]
            holders = [each for each in later if any(use in uses for use in reads(each))]
            if holders and sum(use in uses for each in holders for use in reads(each)) == len(uses):
                needed = {name, *(each.id for each in reads(value))}
                between = later[: later.index(holders[-1]) + hasattr(holders[-1], "body")]
                return [] if any(bound_names(each) & needed for each in between) else uses
    return []


def _choice(node: ast.expr, scope: Scope, name: str) -> tuple[ast.expr, str, str] | None:
    """The container that `node` picks from, code for its keys with their modules, and a test of a key."""
    source = scope.definition.source
    match node:
        case ast.Subscript(container, key) if is_indexed(node, scope):
            text = code(source, container)
            return (
                container,
                f"enumerate({text})",
                f"{operand(source, key)} in [{name}, {name} - len({text})]",
            )
        case ast.Subscript(container, key) if isinstance(scope.value(container), nn.ModuleDict):
            return container, f"{code(source, container)}.items()", f"{name} == {operand(source, key)}"
        case ast.Call(ast.Name("getattr"), [container, key]) if isinstance(scope.value(container), nn.Module):
            return (
                container,
                f"{code(source, container)}.named_children()",
                f"{name} == {operand(source, key)}",
            )
    return None


@rewrite
def loop_over_whole(fault: Fault, scope: Scope) -> Edits:
    """`for layer in self.layers[1:]` loops over them all, and tests the index."""
    source, loop = fault.source, fault.source.around(fault.node, ast.For)
    match loop:
        case ast.For(ast.Name(item), ast.Subscript(container, ast.Slice(lower, upper, None))) if loop:
            bounds = [(sign, scope.value(each)) for sign, each in ((">=", lower), ("<", upper)) if each]
            inside = set(ast.walk(loop))
            leaks = any(each.id == item and each not in inside for each in reads(scope.definition.node))
            is_literal = all(not any(reads(each)) for each in (lower, upper) if each)
            if _FROM_A_SLICE not in fault.said or leaks or not bounds or not is_literal:
                return
            index, whole = unused_name(scope.definition.node, "index"), code(source, container)
            tests = (f"{index} {sign} {n if n >= 0 else f'len({whole}) - {-n}'}" for sign, n in bounds)
            yield [
                Replace(source, loop.target, f"{index}, {item}"),
                Replace(source, loop.iter, f"enumerate({whole})"),
                Enclose(source, loop.body[0], loop.body[-1], f"if {' and '.join(tests)}:"),
            ]


@rewrite
def call_forward(fault: Fault, scope: Scope) -> Edits:
    """Scripted code can't call a module from a slice, only its `forward`, which skips any hooks."""
    source = fault.source
    if _FROM_A_SLICE not in fault.said or any("_hook" in line for line in source.lines):
        return
    for call in (each for each in near(fault) if isinstance(each, ast.Call)):
        called = scope.values(call.func)
        if called and all(isinstance(each, nn.Module) and _has_no_hooks(each) for each in called):
            direct = f"{operand(source, call.func)}.forward({arguments_of(source, call)})"
            yield [Replace(source, call, f"{direct} if torch.jit.is_scripting() else {code(source, call)}")]


def _has_no_hooks(module: nn.Module) -> bool:
    return not (module._forward_hooks or module._forward_pre_hooks or module._backward_hooks)
