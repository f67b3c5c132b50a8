"""One spelling for another: the rows of spellings.toml, and the keywords that only Python takes."""

import ast
import inspect
import sys
from collections.abc import Iterator
from functools import cache, reduce
from pathlib import Path
from types import FunctionType
from typing import Any

import msgspec

from scriptref.lint.evidence import Scope
from scriptref.lint.faults import Fault
from scriptref.lint.fixing.edits import Replace
from scriptref.lint.rewrites.writing import Edits, code, near, operand, rewrite, spelled
from scriptref.lint.trees import expression, rebuilt
from scriptref.lint.values import TENSOR

_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}
_Holes = dict[str, Any]


class Spelling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    instead_of: str
    write: str
    where: dict[str, str] = {}


@cache
def table() -> list[tuple[ast.expr, Spelling]]:
    data = Path(__file__).with_suffix(".toml").read_bytes()
    rows = msgspec.toml.decode(data, type=dict[str, list[Spelling]])["spellings"]
    return [(expression(row.instead_of), row) for row in rows]


@rewrite
def other_spelling(fault: Fault, scope: Scope) -> Edits:
    # An error says which call it is about. Only one that doesn't leaves the whole statement in doubt.
    nodes = near(fault)
    calls = [each for each in fault.source.outwards(fault.node) if isinstance(each, ast.Call)][:3]
    fields = [each for call in calls[:1] if isinstance(each := fault.source.parents[call], ast.Attribute)]
    for node in dict.fromkeys([*calls[::-1], *fields, *nodes]):
        for pattern, row in table():
            holes: _Holes = {}
            if _matches(pattern, node, row, holes, scope) and not any(
                fault.node in ast.walk(each) for each in _parts(holes)
            ):
                yield [Replace(fault.source, node, _written(row, holes, fault))]


def _parts(holes: _Holes) -> Iterator[ast.AST]:
    for hole in holes.values():
        yield from hole if isinstance(hole, list) else [hole]


def _matches(pattern: ast.expr, node: ast.expr, row: Spelling, holes: _Holes, scope: Scope) -> bool:
    if isinstance(pattern, ast.Name) and pattern.id in row.where:
        holes[pattern.id] = node
        return _fits(node, row.where[pattern.id], scope)
    root, *path = ast.unparse(pattern).split(".")
    if root in ("torch", "numpy", "math") and all(map(str.isidentifier, path)):
        return root in sys.modules and scope.value(node) is reduce(getattr, path, sys.modules[root])
    match pattern, node:
        case ast.Attribute(), ast.Attribute():
            return pattern.attr == node.attr and _matches(pattern.value, node.value, row, holes, scope)
        case ast.Call(), ast.Call():
            return _matches(pattern.func, node.func, row, holes, scope) and _arguments_match(
                pattern, node, row, holes, scope
            )
        case (ast.Name(), _) | (ast.Constant(), _):
            return ast.dump(pattern) == ast.dump(node)
    mine, theirs = (list(ast.iter_child_nodes(tree)) for tree in (pattern, node))
    return (
        type(pattern) is type(node)
        and len(mine) == len(theirs)
        and all(
            _matches(a, b, row, holes, scope)
            if isinstance(a, ast.expr) and isinstance(b, ast.expr)
            else type(a) is type(b)
            for a, b in zip(mine, theirs, strict=True)
        )
    )


def _arguments_match(pattern: ast.Call, node: ast.Call, row: Spelling, holes: _Holes, scope: Scope) -> bool:
    match pattern.args:
        case [ast.Starred(ast.Name(name))] if name in row.where:
            holes[name] = node.args
            return (
                bool(node.args)
                and not node.keywords
                and all(_fits(each, row.where[name], scope) for each in node.args)
            )
        case [ast.Starred(ast.Name(name))]:
            holes[name] = [*node.args, *node.keywords]
            return True
    if len(pattern.args) != len(node.args) or [k.arg for k in pattern.keywords] != [
        k.arg for k in node.keywords
    ]:
        return False
    mine, theirs = ([*call.args, *(each.value for each in call.keywords)] for call in (pattern, node))
    return all(_matches(a, b, row, holes, scope) for a, b in zip(mine, theirs, strict=True))


def _fits(node: ast.expr, wanted: str, scope: Scope) -> bool:
    """A kind is a type, its outer name, or the name of a Python class. A size doesn't count as a list."""
    seen, kinds = scope.seen(node), set(wanted.split())
    if isinstance(node, ast.Starred) or not seen.types:
        return not isinstance(node, ast.Starred) and wanted in ("any", "Tensor")
    classes = [{base.__name__ for base in cls.__mro__} for cls in seen.classes]
    if any("Size" in names for names in classes):
        return bool(kinds & {"Size", "any"})
    return (
        "any" in kinds
        or all(kinds & names for names in classes)
        or all(kinds & {str(each), each.name} for each in seen.types)
    )


def _written(row: Spelling, holes: _Holes, fault: Fault) -> str:
    """Each hole is filled with the user's own text."""
    source = fault.source
    template = expression(spelled(source, row.write))
    tight = {id(each.value) for each in ast.walk(template) if isinstance(each, ast.Attribute | ast.Subscript)}
    tight |= {
        id(side)
        for each in ast.walk(template)
        if isinstance(each, ast.BinOp)
        for side in (each.left, each.right)
    }

    def fill(node: ast.AST, copy: Any) -> Any:
        match node:
            case ast.Starred(ast.Name(name)):
                return [ast.Name(code(source, each)) for each in holes[name]]
            case ast.Name(name) if isinstance(hole := holes.get(name), ast.expr):
                return ast.Name(operand(source, hole) if id(node) in tight else code(source, hole))
        return copy

    return ast.unparse(rebuilt(template, fill))


def _call_with(fault: Fault, call: ast.Call, keywords: list[str]) -> str:
    arguments = [*(code(fault.source, each) for each in call.args), *keywords]
    return f"{operand(fault.source, call.func)}({', '.join(arguments)})"


@rewrite
def keywords_by_position(fault: Fault, scope: Scope) -> Edits:
    """A function that torch wraps in Python may have other names for its parameters than its operator."""
    call = fault.node
    if not isinstance(call, ast.Call) or not call.keywords or "not provided" not in fault.said:
        return
    if isinstance(callee := scope.value(call.func), FunctionType):
        first, *others = call.keywords
        if list(inspect.signature(callee).parameters)[len(call.args) :][:1] == [first.arg]:
            rest = [code(fault.source, each) for each in (first.value, *others)]
            yield [Replace(fault.source, call, _call_with(fault, call, rest))]


@rewrite
def torch_keywords(fault: Fault, scope: Scope) -> Edits:
    """`x.mean(axis=1)` becomes `x.mean(dim=1)`, and `requires_grad=True` a call of `requires_grad_`."""
    call = fault.node
    if not isinstance(call, ast.Call) or not all(each.arg for each in call.keywords):
        return
    given = {str(each.arg): code(fault.source, each.value) for each in call.keywords}
    if "Keyword argument" in fault.said and given.keys() & _KEYWORDS.keys():
        renamed = [f"{_KEYWORDS.get(name, name)}={value}" for name, value in given.items()]
        yield [Replace(fault.source, call, _call_with(fault, call, renamed))]
    if "requires_grad unknown" in fault.said and (flag := given.pop("requires_grad", None)):
        plain = _call_with(fault, call, [f"{name}={value}" for name, value in given.items()])
        yield [Replace(fault.source, call, plain if flag == "False" else f"{plain}.requires_grad_({flag})")]


@rewrite
def set_requires_grad(fault: Fault, scope: Scope) -> Edits:
    """`x.requires_grad = False` becomes `x.requires_grad_(False)`."""
    source = fault.source
    match fault.statement:
        case ast.Assign([ast.Attribute(tensor, "requires_grad")], flag) if scope.type(tensor) == TENSOR:
            text = f"{operand(source, tensor)}.requires_grad_({code(source, flag)})"
            yield [Replace(source, fault.statement, text)]
