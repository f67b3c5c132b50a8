"""Tests for None that the compiler understands."""

import ast
import re
from collections.abc import Sized
from itertools import takewhile

from torch import nn

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.stand_ins import is_condition, variable_in
from scriptref.rewrites.editor.edits import Edit, Enclose, Insert, Replace
from scriptref.rewrites.snippets import (
    Edits,
    annotation,
    assignments,
    can_precede,
    code,
    near,
    operand,
    origins,
    owner,
    rewrite,
    self_attribute,
    siblings,
    unused_name,
)
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import own_expressions
from scriptref.usercode.value_types import FLOAT, INT, NONE, TENSOR, is_writable, join


@rewrite
def compare_with_none(fault: Fault, scope: Scope) -> Edits:
    """`if self.downsample:` becomes `is not None`. What may also be 0 or empty keeps its own test as well."""
    source = fault.source
    for node in near(fault):
        parent = source.parents[node]
        match node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as equal], [ast.Constant(None)]):
                yield [
                    Replace(
                        source,
                        node,
                        f"{operand(source, left)} is {'not ' * isinstance(equal, ast.NotEq)}None",
                    )
                ]
            case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq() as equal], [ast.Constant()]):
                guard = "is not None and" if isinstance(equal, ast.Eq) else "is None or"
                if "Optional[" in fault.said:
                    yield [Replace(source, node, f"{name} {guard} {code(source, node)}")]
            case ast.Name() | ast.Attribute() if is_condition(node, scope) and (
                "bool" in fault.said or "as a value" in fault.said
            ):
                text = code(source, node)
                if _is_module_or_none(node, scope):
                    negated = isinstance(parent, ast.UnaryOp)
                    yield [
                        Replace(
                            source, parent if negated else node, f"{text} is {'not ' * (not negated)}None"
                        )
                    ]
                elif scope.value(node) is None or NONE in scope.seen(node).types or "Optional" in fault.said:
                    if isinstance(parent, ast.If) and not parent.orelse and can_precede(source, node):
                        yield [Enclose(source, parent, parent, f"if {text} is not None:")]
                    if re.search(r"Optional\[(Dict|List|str)", fault.said):
                        yield [Replace(source, node, f"{text} is not None and len({text}) > 0")]
                    elif self_attribute(node) or "Optional" in fault.said:
                        yield [Replace(source, node, f"bool({text}) if {text} is not None else False")]


def _is_module_or_none(node: ast.expr, scope: Scope) -> bool:
    """In every configuration, as the class shows: it is called, and never set to another false value."""
    cls, text, value = owner(scope), ast.unparse(node), scope.value(node)
    called = any(
        isinstance(each, ast.Call) and ast.unparse(each.func) == text
        for each in ast.walk(scope.definition.node)
    )
    if not cls or not called or not (value is None or callable(value)):
        return False
    options = origins(cls, text)
    empty = ("False", "0", "''", "[]")
    return not any(
        isinstance(each, ast.BoolOp) or ast.unparse(each) in empty or _may_be_empty(each, value, scope)
        for each in options
    )


def _may_be_empty(origin: ast.expr, held: object, scope: Scope) -> bool:
    """Whether a call may make a container with no modules, which is false."""
    if not isinstance(origin, ast.Call):
        return False
    if scope.value(origin.func) is nn.Sequential:
        given = [ast.unparse(each) for each in origin.args if not isinstance(each, ast.Starred)]
        return len(given) < 2 and not any(each.startswith(("nn.", "torch.nn.")) for each in given)
    return isinstance(held, Sized)


@rewrite
def conditional_for_or(fault: Fault, scope: Scope) -> Edits:
    """`scale or 0.125` becomes a conditional, since a scripted `or` gives a bool."""
    source = fault.source
    for node in own_expressions(fault.statement):
        match node:
            case ast.BoolOp(ast.Or(), [ast.Name() | ast.Attribute() as first, second]) if not is_condition(
                node, scope
            ):
                text, optional = (
                    code(source, first),
                    NONE in scope.seen(first).types or "Optional" in fault.said,
                )
                if scope.type(node) in (INT, FLOAT):
                    test = f"{text} is not None and {text} != 0" if optional else f"{text} != 0"
                    yield [Replace(source, node, f"{text} if {test} else {code(source, second)}")]
                elif optional and scope.type(node).name in ("torch.device", "torch.dtype"):
                    yield [Replace(source, node, f"{text} if {text} is not None else {code(source, second)}")]


@rewrite
def refine_attribute(fault: Fault, scope: Scope) -> Edits:
    """A test of `self.last` teaches the compiler nothing, so it is made on a local variable."""
    source, function = fault.source, scope.definition.node
    if "Optional[" not in fault.said:
        return
    for node in near(fault):
        if not (name := self_attribute(node)):
            continue
        tests = (f"self.{name} is None", f"self.{name} is not None")
        blocks = [
            each
            for each in source.outwards(node)
            if isinstance(each, ast.If | ast.IfExp) and any(test in ast.unparse(each.test) for test in tests)
        ]
        if not blocks:
            continue
        block = source.statement(blocks[-1])
        while source.text(block).startswith("elif"):
            block = source.statement(source.parents[block])
        uses = [
            each
            for each in ast.walk(block)
            if isinstance(each, ast.Attribute) and self_attribute(each) == name
        ]
        stores = [source.statement(each) for each in uses if isinstance(each.ctx, ast.Store)]
        loads = [
            each
            for each in uses
            if isinstance(each.ctx, ast.Load) and not any(_follows(each, store, scope) for store in stores)
        ]
        if node in loads:
            local = unused_name(function, name.strip("_"))
            yield [
                Insert(source, block, f"{local} = self.{name}"),
                *(Replace(source, each, local) for each in loads),
            ]


def _follows(node: ast.expr, store: ast.stmt, scope: Scope) -> bool:
    """Whether `store` may have run by the time that `node` is read."""
    source = scope.definition.source
    around = list(source.outwards(node))
    shared = next(each for each in source.outwards(store) if each in around)
    if isinstance(shared, ast.If) and any(each in around for each in shared.orelse):
        return not any(each in shared.body for each in source.outwards(store)) and node.lineno > store.lineno
    return isinstance(shared, ast.For | ast.While) or (shared is not store and node.lineno > store.lineno)


@rewrite
def define_before_branch(fault: Fault, scope: Scope) -> Edits:
    """A variable that only a branch or a loop sets starts as None. Using it while unset still raises."""
    source, function = fault.source, scope.definition.node
    name = variable_in(fault.said)
    if not name or not re.search("is not defined in|undefined value", fault.said):
        return
    nodes = [each for each in ast.walk(function) if isinstance(each, ast.Name) and each.id == name]
    nodes.sort(key=lambda each: (source.statement(each).lineno, isinstance(each.ctx, ast.Store)))
    stores = [each for each in nodes if isinstance(each.ctx, ast.Store)]
    found = join(scope.variable_types(name))
    if not stores or not is_writable(found) or found.required != found or found == NONE:
        return
    around = takewhile(lambda each: each is not function, source.outwards(stores[0]))
    if not (blocks := [each for each in around if isinstance(each, ast.If | ast.For | ast.While)]):
        return
    edits: list[Edit] = [Insert(source, blocks[-1], f"{name}: Optional[{annotation(source, found)}] = None")]
    settled: set[ast.AST] = set()
    for node in nodes:
        statement = source.statement(node)
        is_read = isinstance(node.ctx, ast.Load) or isinstance(statement, ast.AugAssign)
        if is_read and not settled.intersection(source.outwards(node)):
            if not can_precede(source, node):
                return
            edits.append(Insert(source, statement, f"assert {name} is not None"))
        elif is_read:
            continue
        block = siblings(source, statement)
        is_loop_variable = not is_read and isinstance(statement, ast.For)
        settled.update([statement] if is_loop_variable else block[block.index(statement) :])
    yield edits


@rewrite
def assert_not_none(fault: Fault, scope: Scope) -> Edits:
    """An assertion goes before a use at which None would fail in Python too."""
    source, statement = fault.source, fault.statement
    if "Optional[" not in fault.said:
        return
    for node in near(fault):
        takes_none = NONE in scope.seen(node).types and source.parents[node] in scope.evidence.seen
        if not isinstance(node, ast.Name | ast.Attribute) or takes_none or not _may_be_none(node, scope):
            continue
        if not can_precede(source, node) or not (
            _needs_value(node, scope) or _was_just_set(node, statement, scope)
        ):
            continue
        if name := self_attribute(node):
            local = unused_name(scope.definition.node, name.strip("_"))
            same = [
                each
                for each in own_expressions(statement)
                if self_attribute(each) == name and isinstance(getattr(each, "ctx", None), ast.Load)
            ]
            edits: list[Edit] = [
                Insert(source, statement, f"{local} = self.{name}\nassert {local} is not None")
            ]
            yield edits + [Replace(source, each, local) for each in same]
        elif isinstance(node, ast.Name):
            yield [Insert(source, statement, f"assert {node.id} is not None")]


def _may_be_none(node: ast.expr, scope: Scope) -> bool:
    """Whether the compiler is likely to have it as an Optional."""
    if isinstance(node, ast.Name):
        declared = [each.annotation for each in scope.definition.parameters if each.arg == node.id]
        declared += [
            each.annotation
            for each in ast.walk(scope.definition.node)
            if isinstance(each, ast.AnnAssign) and ast.unparse(each.target) == node.id
        ]
        declared += [each.value for each in assignments(scope.definition.node, node.id)]
        return any(
            "Optional" in ast.unparse(each) or ast.unparse(each).endswith("None") for each in declared if each
        )
    name = self_attribute(node)
    return bool(name) and "Optional" in str(getattr(type(scope.module), "__annotations__", {}).get(name))


def _needs_value(node: ast.expr, scope: Scope) -> bool:
    parent = scope.definition.source.parents[node]
    unpacked = isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Tuple)
    indexed = isinstance(parent, ast.Subscript) and parent.value is node
    in_list = isinstance(parent, ast.List | ast.Tuple) and ast.unparse(
        scope.definition.source.parents[parent]
    ).startswith(("torch.cat(", "torch.stack("))
    is_input = (
        isinstance(parent, ast.Call)
        and parent.args[:1] == [node]
        and ast.unparse(parent.func).startswith(("torch.", "F."))
    )
    return (
        unpacked
        or indexed
        or in_list
        or is_input
        or isinstance(getattr(parent, "op", None), ast.USub)
        or isinstance(parent, ast.BinOp | ast.Attribute | ast.AugAssign)
    )


def _was_just_set(node: ast.expr, statement: ast.stmt, scope: Scope) -> bool:
    """Whether the nearest assignment before it, in a block around it, gives it a tensor."""
    source = scope.definition.source
    earlier = [
        each
        for each in assignments(scope.definition.node, ast.unparse(node))
        if each.lineno < statement.lineno
    ]
    if not earlier or scope.seen(earlier[-1].value).types != {TENSOR}:
        return False
    block = source.parents[earlier[-1]]
    fills = isinstance(block, ast.If) and ast.unparse(block.test) == f"{ast.unparse(node)} is None"
    return isinstance(earlier[-1].value, ast.Call | ast.BinOp) and (
        fills or any(each in siblings(source, earlier[-1]) for each in source.outwards(statement))
    )
