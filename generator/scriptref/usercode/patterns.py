"""Find code of a given shape: a pattern is an expression in which some names are holes.

A hole stands for any expression that was seen to have one of its kinds, and `*rest` for the other arguments.
A dotted name matches however the user's file spells it.
"""

import ast
import sys
from collections.abc import Iterator, Mapping
from functools import cache, reduce
from typing import Any

from scriptref.usercode.evidence import Scope

Holes = dict[str, Any]
"""The node in each hole. For a starred hole it is a list of nodes."""


def match(pattern: ast.expr, kinds: Mapping[str, str], node: ast.expr, scope: Scope) -> Holes | None:
    """What fills the holes, if `node` has the pattern's shape. `kinds` has each hole's, parted by spaces."""
    holes: Holes = {}
    return holes if _matches(pattern, node, kinds, holes, scope) else None


def parts(holes: Holes) -> Iterator[ast.AST]:
    for hole in holes.values():
        yield from hole if isinstance(hole, list) else [hole]


def _matches(pattern: ast.expr, node: ast.expr, kinds: Mapping[str, str], holes: Holes, scope: Scope) -> bool:
    if isinstance(pattern, ast.Name) and pattern.id in kinds:
        holes[pattern.id] = node
        return _fits(node, kinds[pattern.id], scope)
    if dotted := _dotted(pattern):
        root, *path = dotted
        return root in sys.modules and scope.value(node) is reduce(getattr, path, sys.modules[root])
    match pattern, node:
        case ast.Attribute(), ast.Attribute():
            return pattern.attr == node.attr and _matches(pattern.value, node.value, kinds, holes, scope)
        case ast.Call(), ast.Call():
            return _matches(pattern.func, node.func, kinds, holes, scope) and _arguments_match(
                pattern, node, kinds, holes, scope
            )
        case (ast.Name(), _) | (ast.Constant(), _):
            return ast.dump(pattern) == ast.dump(node)
    mine, theirs = (list(ast.iter_child_nodes(tree)) for tree in (pattern, node))
    return (
        type(pattern) is type(node)
        and len(mine) == len(theirs)
        and all(
            _matches(a, b, kinds, holes, scope)
            if isinstance(a, ast.expr) and isinstance(b, ast.expr)
            else type(a) is type(b)
            for a, b in zip(mine, theirs, strict=True)
        )
    )


@cache
def _dotted(pattern: ast.expr) -> list[str]:
    """The parts of a name in one of the packages that patterns speak of. Empty for anything else."""
    match pattern:
        case ast.Name("torch" | "numpy" | "math" as root):
            return [root]
        case ast.Attribute(owner, name) if _dotted(owner):
            return [*_dotted(owner), name]
    return []


def _arguments_match(
    pattern: ast.Call, node: ast.Call, kinds: Mapping[str, str], holes: Holes, scope: Scope
) -> bool:
    match pattern.args:
        case [ast.Starred(ast.Name(name))] if name in kinds:
            holes[name] = node.args
            return (
                bool(node.args)
                and not node.keywords
                and all(_fits(each, kinds[name], scope) for each in node.args)
            )
        case [ast.Starred(ast.Name(name))]:
            holes[name] = [*node.args, *node.keywords]
            return True
    if len(pattern.args) != len(node.args) or [k.arg for k in pattern.keywords] != [
        k.arg for k in node.keywords
    ]:
        return False
    mine, theirs = ([*call.args, *(each.value for each in call.keywords)] for call in (pattern, node))
    return all(_matches(a, b, kinds, holes, scope) for a, b in zip(mine, theirs, strict=True))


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
