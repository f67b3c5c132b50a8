"""Code that no call has run. Nothing was seen of its values, so a trap in it can't be told by them."""

import ast
import warnings
from collections.abc import Collection, Iterator, Sequence
from types import NoneType

import torch
from torch import nn

from scriptref.save.specialiser.symbols import is_saved_as_an_int
from scriptref.usercode.evidence import UNKNOWN, Scope, function_behind, is_watched
from scriptref.usercode.loose_patterns import named_object
from scriptref.usercode.sources import is_condition

_NEUTRAL: dict[type, int | None] = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1, ast.Div: 1, ast.MatMult: None}
"""The compiler drops an operation with such a constant, though it may change the dtype."""
_NO_DOUBT = (
    *(ast.Assign, ast.AnnAssign, ast.Return, ast.Expr, ast.If, ast.While, ast.Pass, ast.Break, ast.Continue),
    *(ast.Name, ast.Constant, ast.Tuple, ast.List, ast.IfExp, ast.UnaryOp, ast.Slice),
)


class Unreached:
    """`scopes` are all that the compiler has read. `differing` names the APIs that can differ in silence."""

    def __init__(self, scopes: Sequence[Scope], differing: Collection[str]) -> None:
        self._ran = {each.node for scope in scopes[:1] for each in scope.evidence.called}
        self._functions = {id(named_object(name)) for name in differing} - {id(UNKNOWN)}
        self._members = {
            member
            for owner, _, member in (name.rpartition(".") for name in differing)
            if owner in ("torch.Tensor", "list", "dict", "str")
        }
        self._state = {
            node.attr
            for each in scopes
            for node in ast.walk(each.definition.node)
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }

    def has_run(self, scope: Scope) -> bool:
        return scope.definition.node in self._ran

    def doubtful(self, scope: Scope) -> ast.AST | None:
        """The first part that hasn't run, and that is not the same in TorchScript whatever its values are."""
        parts = (
            each for statement in scope.definition.node.body for each in self._unreached(statement, scope)
        )
        return next(
            (each for each in parts if _is_left_to_python(each, scope) or not self._is_plain(each, scope)),
            None,
        )

    def _unreached(self, node: ast.AST, scope: Scope) -> Iterator[ast.AST]:
        """Leaves out what only raises or prints, and what the settings of this object rule out."""
        if _only_reports(node, scope):
            return
        parts = [each for each in ast.iter_child_nodes(node) if each is not getattr(node, "annotation", None)]
        if isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise):
            parts = [node.test, *node.orelse]
        if isinstance(node, ast.expr | ast.stmt) and not _was_seen(node, scope):
            yield node
        elif isinstance(node, ast.JoinedStr):
            return
        elif isinstance(node, ast.If | ast.IfExp) and self._is_settled(node.test, scope):
            parts = [each for each in parts if _was_seen(each, scope)]
        for each in parts:
            yield from self._unreached(each, scope)

    def _is_settled(self, test: ast.expr, scope: Scope) -> bool:
        """Whether no input, no state and no chance had a part in it."""
        match test:
            case ast.BoolOp(_, parts):
                return all(self._is_settled(each, scope) for each in parts if _was_seen(each, scope))
            case ast.UnaryOp(_, part):
                return self._is_settled(part, scope)
            case ast.Compare(ast.Attribute() as part, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                return part.attr not in self._state and scope.value(part) is not UNKNOWN
            case ast.Compare(first, _, parts):
                return all(self._is_settled(each, scope) for each in (first, *parts))
            case ast.Call(function):
                return getattr(scope.value(function), "__name__", None) in ("is_scripting", "is_tracing")
        is_setting = isinstance(scope.value(test), bool | int | float | str | tuple | NoneType)
        return is_setting and getattr(test, "attr", None) not in self._state

    def _is_plain(self, node: ast.AST, scope: Scope) -> bool:
        match node:
            case ast.BinOp(left, operator, right) | ast.AugAssign(left, operator, right):
                return _is_plain_arithmetic(left, operator, right)
            case ast.Compare(_, [ast.Is() | ast.IsNot()], [other]):
                return scope.value(other) is None
            case ast.Compare(first, [_], [other]):
                return ast.dump(first) != ast.dump(other)
            case ast.UnaryOp(ast.USub(), ast.Constant(0.0)):
                # The compiler merges this constant with 0.0.
                return False
            case ast.BoolOp():
                return is_condition(scope.definition.source, node)
            case ast.Subscript(_, index):
                items = index.elts if isinstance(index, ast.Tuple) else [index]
                return all(isinstance(each, ast.Slice) or _is_literal(each) for each in items)
            case ast.Attribute(_, name):
                is_usual = _is_usual_use(scope.definition.source.parents[node])
                return name not in self._members or is_usual or scope.value(node) is not UNKNOWN
            case ast.Call(function):
                return self._is_plain_callee(function, scope)
            case ast.For(iter=ast.Call(ast.Name("range"))):
                return True
        return isinstance(node, _NO_DOUBT)

    def _is_plain_callee(self, function: ast.expr, scope: Scope) -> bool:
        if (callee := scope.value(function)) is UNKNOWN:
            return isinstance(function, ast.Attribute)
        sources = scope.evidence.subject.sources
        inside = list(callee.modules()) if isinstance(callee, nn.Module) else [callee]
        definitions = filter(None, (sources.definition(function_behind(each)) for each in inside))
        return id(callee) not in self._functions and all(each.node in self._ran for each in definitions)


def _was_seen(node: ast.AST, scope: Scope) -> bool:
    """A run notes only the values that are read. Code that reads none is plain, but for `x **= 2`."""
    if values := [each for each in ast.walk(node) if is_watched(each)]:
        return any(each in scope.evidence.seen for each in values)
    return not isinstance(node, ast.AugAssign)


def _is_left_to_python(node: ast.AST, scope: Scope) -> bool:
    """Whether Python ran the code around it only because `is_scripting()` was false."""
    branches = (
        each for each in scope.definition.source.outwards(node) if isinstance(each, ast.If | ast.IfExp)
    )
    return any("is_scripting" in ast.unparse(each.test) for each in branches)


def _only_reports(node: ast.AST, scope: Scope) -> bool:
    match node:
        case ast.Expr(ast.Call(function)):
            return any(scope.value(function) is each for each in (print, warnings.warn, torch._assert))
    return isinstance(node, ast.Raise | ast.Assert)


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _is_usual_use(call: ast.AST) -> bool:
    """Most code that takes a mask calls these two, which differ only as `x.view(dtype)` and `x.to(True)`."""
    match call:
        case ast.Call(ast.Attribute(attr="view"), sizes):
            return len(sizes) > 1
        case ast.Call(ast.Attribute(attr="to"), [ast.Attribute()]):
            return True
    return False


def _is_plain_arithmetic(left: ast.expr, operator: ast.operator, right: ast.expr) -> bool:
    """Not with a list, which may be a tuple of sizes in Python, and is changed in place when scripted."""
    constants = [
        each.value
        for part in (left, right)
        if _is_literal(part)
        for each in ast.walk(part)
        if isinstance(each, ast.Constant)
    ]
    if isinstance(operator, ast.FloorDiv):
        return isinstance(right, ast.Constant) and type(right.value) is int and right.value > 1
    is_known = type(operator) in _NEUTRAL and not isinstance(right, ast.List | ast.Tuple)
    return (
        is_known and _NEUTRAL[type(operator)] not in constants and not any(map(is_saved_as_an_int, constants))
    )
