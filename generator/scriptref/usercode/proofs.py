"""What the code proves of a value: the kinds that it has in every configuration and for every caller.

What was seen in one run proves nothing, and nor does an annotation, which Python doesn't enforce.
"""

import ast

import torch

from scriptref.usercode.evidence import UNKNOWN, Scope
from scriptref.usercode.inference import SHARED_WITH_NUMPY, Kinds, kinds_of
from scriptref.usercode.sources import reads, self_attribute
from scriptref.usercode.value_types import TENSOR

_OF_TENSORS = ("shape", "size", "dim", "ndim", "numel", "dtype")
_TENSOR: Kinds = frozenset({"Tensor"})


def proven(node: ast.AST, scope: Scope) -> Kinds:
    def known(part: ast.AST) -> Kinds:
        if isinstance(scope.value(part), torch.dtype) and ast.unparse(part).startswith("torch."):
            return frozenset({"torch.dtype"})
        # A module or a configuration may have a `shape` of its own, which can hold anything.
        named = getattr(part, "func", part)
        if (
            isinstance(named, ast.Attribute)
            and named.attr in _OF_TENSORS
            and not _is_array(named.value, scope)
        ):
            return frozenset({"unknown"})
        if isinstance(part, ast.Subscript) and scope.module is not None:
            held = (*scope.module._buffers, *scope.module._parameters)
            return _TENSOR | {"buffer"} if self_attribute(part.value) in held else frozenset()
        return _TENSOR if _is_a_tensor(part, scope) else frozenset()

    return kinds_of(node, scope.definition, known)


def is_torchs(callee: ast.expr, scope: Scope) -> bool:
    """Whether this is a global name for one of torch's functions or classes, and so the same everywhere."""
    value = UNKNOWN if any(each.id == "self" for each in reads(callee)) else scope.value(callee)
    return str(getattr(value, "__module__", None)).partition(".")[0] == "torch"


def _is_array(node: ast.expr, scope: Scope) -> bool:
    """Whether it was a tensor, or in code that didn't run, is a variable and no part of the module."""
    seen = scope.seen(node).types
    return seen == {TENSOR} if seen else all(each.id != "self" for each in reads(node))


def _is_a_tensor(node: ast.AST, scope: Scope) -> bool:
    match node:
        case ast.Call(callee) if scope.seen(node).types == {TENSOR}:
            return _is_for_tensors(callee, scope)
        case ast.arg(name) if scope.seen(node).types == {TENSOR}:
            return any(_needs_a_tensor(each, scope) for each in _first_uses(name, scope))
    return False


def _is_for_tensors(callee: ast.expr, scope: Scope) -> bool:
    """Whether it is one of torch's functions, or a method that only a tensor has. A layer can be swapped."""
    method = "" if self_attribute(callee) else getattr(callee, "attr", "")
    is_method = scope.value(callee) is UNKNOWN and hasattr(torch.Tensor, method)
    return is_torchs(callee, scope) or (is_method and method not in SHARED_WITH_NUMPY)


def _first_uses(name: str, scope: Scope) -> list[ast.Name]:
    """The reads of a parameter that every call comes to, while it still holds the argument."""
    found: list[ast.Name] = []
    for statement in scope.definition.node.body:
        if hasattr(statement, "body"):
            break
        lazy = [each for each in ast.walk(statement) if isinstance(each, ast.IfExp | ast.BoolOp | ast.Lambda)]
        found += [each for each in reads(statement) if each.id == name and not lazy]
        if any(each in ast.walk(statement) for each in scope.definition.bindings[name]):
            break
    return found


def _needs_a_tensor(read: ast.Name, scope: Scope) -> bool:
    parents = scope.definition.source.parents
    match parents[read], parents[parents[read]]:
        case (ast.Attribute(attr=method) as callee, ast.Call(function)) if function is callee:
            return method == "size" or _is_for_tensors(callee, scope)
    return False
