"""The catalog's traps, where the types show that they apply. Each check is one function."""

import ast
from collections.abc import Callable, Iterable, Iterator

import torch
from torch import nn

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.stand_ins import is_condition
from scriptref.diagnosis.topics import is_legacy_constructor
from scriptref.script.types import Type
from scriptref.usercode.evidence import UNKNOWN, Scope
from scriptref.usercode.value_types import BOOL, FLOAT, INT, TENSOR

Trap = tuple[str, str]
"""The catalog's entry, and a sentence about this case of it."""

_CHECKS: list[Callable[[ast.AST, Scope], Trap | None]] = []


def traps_in(scopes: Iterable[Scope]) -> Iterator[Fault]:
    for scope in scopes:
        for node in ast.walk(scope.definition.node):
            for entry, message in filter(None, (check(node, scope) for check in _CHECKS)):
                source = scope.definition.source
                yield Fault("result", source, node, message, scope, topic=entry, severity="warning")


@_CHECKS.append
def _and_or(node: ast.AST, scope: Scope) -> Trap | None:
    if isinstance(node, ast.BoolOp) and not is_condition(node, scope):
        kinds = {each.required for value in node.values for each in scope.seen(value).types}
        tensors = {dtype for value in node.values for dtype in scope.seen(value).dtypes}
        if kinds & {INT, FLOAT} or tensors - {torch.bool}:
            word = "or" if isinstance(node.op, ast.Or) else "and"
            return (
                "control.and-or",
                f"scripted, this `{word}` gives True or False, and not one of its operands",
            )
    return None


@_CHECKS.append
def _isinstance(node: ast.AST, scope: Scope) -> Trap | None:
    match node:
        case ast.Call(ast.Name("isinstance"), [value, classes]):
            seen = scope.seen(value)
            for written in getattr(classes, "elts", [classes]):
                cls, name = scope.value(written), ast.unparse(written)
                if TENSOR in seen.types and (cls is nn.Parameter or type(cls) is type(torch.FloatTensor)):
                    return "builtins.isinstance", f"scripted, every tensor is an instance of `{name}`"
                if TENSOR in seen.types and cls is torch.autograd.Variable:
                    return "builtins.isinstance", f"scripted, no tensor is an instance of `{name}`"
                if torch.Size in seen.classes and cls in (tuple, list) and written is classes:
                    return "builtins.isinstance", "scripted, a size is a list, and not a tuple"
                if BOOL in seen.types and cls is int and written is classes:
                    return "builtins.isinstance", "scripted, a bool is not an instance of `int`"
    return None


@_CHECKS.append
def _gradient_decorator(node: ast.AST, scope: Scope) -> Trap | None:
    if node in scope.definition.node.decorator_list:
        decorator = scope.value(getattr(node, "func", node))
        if decorator in (torch.no_grad, torch.enable_grad, torch.inference_mode, torch.autocast):
            return "functions.decorator", f"the compiler ignores `@{ast.unparse(node)}`"
    return None


@_CHECKS.append
def _list_of_bools(node: ast.AST, scope: Scope) -> Trap | None:
    if isinstance(node, ast.Subscript) and scope.type(node.value) == TENSOR:
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if any(scope.type(index) == Type("List", (BOOL,)) for index in indices):
            entry = "index_advanced" if isinstance(node.ctx, ast.Load) else "indexed_assignment"
            return (
                f"syntax.{entry}",
                "scripted, a list of bools is read as the indices 0 and 1, not as a mask",
            )
    return None


@_CHECKS.append
def _mask_and_flag(node: ast.AST, scope: Scope) -> Trap | None:
    match node:
        case ast.BinOp(_, ast.BitAnd() | ast.BitOr() | ast.BitXor(), flag):
            entry, flags = "syntax.bitwise", [flag]
        case ast.Call(function, [_, *flags]) if scope.value(function) is torch.where:
            entry = "torch.where"
        case _:
            return None
    if torch.bool in scope.seen(node).dtypes and any(scope.type(each) == BOOL for each in flags):
        return entry, "scripted, the Python bool makes this an int64 tensor, and not a mask"
    return None


@_CHECKS.append
def _rounding(node: ast.AST, scope: Scope) -> Trap | None:
    message = "scripted, the float is rounded to float32 on its way into a float64 tensor"
    match node:
        case ast.Call(function, [data, *_]) if scope.value(function) in (torch.tensor, torch.as_tensor):
            if torch.float64 in scope.seen(node).dtypes and _may_be_rounded(data, scope):
                return "torch.tensor", message
        case ast.Assign([ast.Subscript(tensor)], value):
            if torch.float64 in scope.seen(tensor).dtypes and _may_be_rounded(value, scope):
                return "syntax.indexed_assignment", message
    return None


def _may_be_rounded(node: ast.expr, scope: Scope) -> bool:
    """Whether this holds floats, other than literals that float32 has exactly."""
    if "float" not in str(scope.type(node)):
        return False
    value = scope.value(node)
    return value is UNKNOWN or torch.tensor(value, dtype=torch.float32).tolist() != value


@_CHECKS.append
def _legacy_constructor(node: ast.AST, scope: Scope) -> Trap | None:
    match node:
        case ast.Call(function, [size]) if torch.Size in scope.seen(size).classes:
            if is_legacy_constructor(scope.value(function)):
                return "libraries.legacy-constructor", "scripted, the size is taken for the tensor's data"
    return None


@_CHECKS.append
def _view_as_dtype(node: ast.AST, scope: Scope) -> Trap | None:
    match node:
        case ast.Call(ast.Attribute(_, "view"), [dtype]) if scope.type(dtype) == Type("torch.dtype"):
            return "torch.Tensor.view", "scripted, a dtype is an int, so `view` takes it for a size"
    return None
