"""One spelling for another: the shipped rewrites, and the keywords that only Python takes."""

import ast
import inspect
from functools import cache
from types import FunctionType
from typing import Any

from scriptref.config.rewrite_rows import RewriteRow, source_rewrites
from scriptref.diagnosis.faults import Fault
from scriptref.rewrites.editor.edits import Replace
from scriptref.rewrites.snippets import Edits, code, near, operand, rewrite, spelled
from scriptref.usercode.evidence import Scope
from scriptref.usercode.patterns import Holes, match, parts
from scriptref.usercode.trees import expression, rebuilt
from scriptref.usercode.value_types import TENSOR

_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


@cache
def table() -> list[tuple[ast.expr, RewriteRow]]:
    return [(expression(row.pattern), row) for row in source_rewrites()]


@rewrite
def other_spelling(fault: Fault, scope: Scope) -> Edits:
    # An error says which call it is about. Only one that doesn't leaves the whole statement in doubt.
    nodes = near(fault)
    calls = [each for each in fault.source.outwards(fault.node) if isinstance(each, ast.Call)][:3]
    fields = [each for call in calls[:1] if isinstance(each := fault.source.parents[call], ast.Attribute)]
    for node in dict.fromkeys([*calls[::-1], *fields, *nodes]):
        for pattern, row in table():
            holes = match(pattern, row.holes, node, scope)
            if holes is not None and not any(fault.node in ast.walk(each) for each in parts(holes)):
                yield [Replace(fault.source, node, _written(row, holes, fault))]


def _written(row: RewriteRow, holes: Holes, fault: Fault) -> str:
    """Each hole is filled with the user's own text."""
    source = fault.source
    template = expression(spelled(source, row.replacement))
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
