"""Shapes and other sequences as lists, whose length the compiler needn't know."""

import ast
from itertools import groupby

from scriptref.diagnosis.faults import Fault
from scriptref.rewrites.editor.edits import Replace
from scriptref.rewrites.snippets import Edits, code, near, operand, rewrite, unused_name
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import UserFile, own_expressions

_TAKE_A_LIST = {"view", "reshape", "permute", "expand", "repeat", "tile", "flip", "resize_", "new"} | {
    f"{prefix}{name}" for prefix in ("", "new_") for name in ("zeros", "ones", "empty", "rand", "randn")
}


def _joined(items: list[ast.expr], source: UserFile, scope: Scope) -> str:
    """A list with the items of `[a, *b, c]`."""
    parts = []
    for starred, group in groupby(items, lambda each: isinstance(each, ast.Starred)):
        if starred:
            parts += [_as_list(each.value, source, scope) for each in group if isinstance(each, ast.Starred)]
        else:
            parts.append(f"[{', '.join(code(source, each) for each in group)}]")
    return " + ".join(parts)


def _as_list(node: ast.expr, source: UserFile, scope: Scope) -> str:
    match node:
        case ast.Tuple(items) | ast.List(items) if items:
            return _joined(items, source, scope)
        case ast.BinOp(left, ast.Add(), right):
            return f"{_as_list(left, source, scope)} + {_as_list(right, source, scope)}"
        case ast.BinOp(ast.Tuple() | ast.List() as items, ast.Mult(), times):
            return f"{_as_list(items, source, scope)} * {operand(source, times)}"
        case ast.Call(ast.Name("tuple" | "list"), [inner]) if not isinstance(inner, ast.GeneratorExp):
            return _as_list(inner, source, scope)
        case ast.Call(ast.Name("tuple" | "list"), [inner]) | (ast.GeneratorExp() as inner):
            return f"[{code(source, inner)[1:-1]}]"
    is_list = isinstance(node, ast.ListComp) or scope.seen(node).classes == {list}
    return operand(source, node) if is_list else f"list({code(source, node)})"


@rewrite
def starred_shape(fault: Fault, scope: Scope) -> Edits:
    """`x.view(n, *x.shape[2:])` becomes `x.view([n] + list(x.shape[2:]))`."""
    source = fault.source
    for node in near(fault):
        items = node.args if isinstance(node, ast.Call) else getattr(node, "elts", [])
        if not any(isinstance(each, ast.Starred) and isinstance(each.ctx, ast.Load) for each in items):
            continue
        if not isinstance(node, ast.Call):
            yield [Replace(source, node, _joined(items, source, scope))]
        elif isinstance(node.func, ast.Attribute) and node.func.attr in _TAKE_A_LIST:
            whole = (
                code(source, items[0]).removeprefix("*")
                if len(items) == 1 and "range" not in code(source, items[0])
                else _joined(items, source, scope)
            )
            name = "new_empty" if node.func.attr == "new" else node.func.attr
            arguments = ", ".join([whole, *(code(source, each) for each in node.keywords)])
            yield [Replace(source, node, f"{operand(source, node.func.value)}.{name}({arguments})")]


@rewrite
def starred_target(fault: Fault, scope: Scope) -> Edits:
    """`*batch, n, d = x.shape` becomes slices of the shape."""
    source = fault.source
    match fault.statement:
        case ast.Assign([ast.Tuple(targets)], value) if any(
            isinstance(each, ast.Starred) for each in targets
        ):
            star = next(index for index, each in enumerate(targets) if isinstance(each, ast.Starred))
            whole, after = unused_name(scope.definition.node, "sizes"), len(targets) - star - 1
            parts = [
                f"{whole}[{index if index < star else index - len(targets)}]" for index in range(len(targets))
            ]
            parts[star] = f"{whole}[{star or ''}:{-after or ''}]"
            names = [code(source, each).lstrip("*") for each in targets]
            kept = [(name, part) for name, part in zip(names, parts, strict=True) if name != "_"]
            unpacked = " = ".join(", ".join(side) for side in zip(*kept, strict=True))
            yield [Replace(source, fault.statement, f"{whole} = list({code(source, value)})\n{unpacked}")]


@rewrite
def list_for_tuple(fault: Fault, scope: Scope) -> Edits:
    """`x.shape[:-1] + (2,)`, `(1,) * n` and `tuple(sizes)` become lists, and so does a generator."""
    source = fault.source
    # What is done with the value decides whether a list will do, and only running it shows that.
    for node in filter(scope.evidence.seen.__contains__, near(fault)):
        match node:
            case ast.BinOp(op=ast.Add() | ast.Mult()) | ast.Call(ast.Name("tuple"), [_]) if _is_sequence(
                node, scope
            ):
                whole: ast.expr = node
                while isinstance(parent := source.parents[whole], ast.BinOp) and isinstance(
                    parent.op, ast.Add
                ):
                    whole = parent
                yield [Replace(source, whole, _as_list(whole, source, scope))]
            case ast.Call(function, [ast.GeneratorExp() as generator], []) if "GeneratorExp" in fault.said:
                listed = _as_list(generator, source, scope)
                yield [
                    Replace(
                        source,
                        node,
                        listed
                        if ast.unparse(function) == "list"
                        else f"{operand(source, function)}({listed})",
                    )
                ]


def _is_sequence(node: ast.expr, scope: Scope) -> bool:
    return scope.type(node).name in ("List", "Tuple")


@rewrite
def unpack_generator(fault: Fault, scope: Scope) -> Edits:
    """`q, k, v = (f(t) for t in parts)` and `q, k, v = map(lambda t: f(t), parts)` unpack a list."""
    source = fault.source
    match fault.statement:
        case ast.Assign([ast.Tuple()], ast.GeneratorExp() as value):
            yield [Replace(source, value, _as_list(value, source, scope))]
        case ast.Assign([ast.Tuple()], ast.Call(ast.Name("map"), [ast.Lambda() as each, items]) as value):
            yield [
                Replace(
                    source,
                    value,
                    f"[{code(source, each.body)} for {ast.unparse(each.args)} in {code(source, items)}]",
                )
            ]
        case ast.Assign([ast.Tuple()], ast.Call(ast.Name("map"), [ast.Name(name), items]) as value):
            item = unused_name(scope.definition.node, "item")
            yield [Replace(source, value, f"[{name}({item}) for {item} in {code(source, items)}]")]


@rewrite
def list_for_range(fault: Fault, scope: Scope) -> Edits:
    """A `range` that is used as a value, such as an index, becomes a list."""
    if "range cannot be used as a value" in fault.said:
        ranges = [
            each
            for each in own_expressions(fault.statement)
            if isinstance(each, ast.Call) and scope.value(each.func) is range
            if not isinstance(fault.source.parents[each], ast.For | ast.comprehension)
        ]
        yield [Replace(fault.source, each, f"list({code(fault.source, each)})") for each in ranges]
