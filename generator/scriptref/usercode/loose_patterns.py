"""Match a pattern however the code spells it: by position or keyword, with more arguments, or in a variable.

`patterns.match` is the strict matcher, for code that is to be replaced whole.
"""

import ast
import builtins
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

from scriptref.catalog.lookup import expand
from scriptref.usercode.evidence import UNKNOWN, Scope
from scriptref.usercode.fragments import Fragment, assigned_once

Filled = dict[str, Fragment]
"""The user's code in each hole."""


def named_object(name: str) -> Any:
    """What a pattern's dotted name stands for. It is UNKNOWN if its package was never imported."""
    root, *path = expand(name).split(".")
    start = vars(builtins).get(root, sys.modules.get(root, UNKNOWN))
    return reduce(lambda owner, attribute: getattr(owner, attribute, UNKNOWN), path, start)


def dotted_name(pattern: ast.AST, holes: Mapping[str, str]) -> str | None:
    """The text of a pattern that is a name, dotted or not, and doesn't start with a hole."""
    match pattern:
        case ast.Name(name) if name not in holes:
            return name
        case ast.Attribute(owner, attribute) if start := dotted_name(owner, holes):
            return f"{start}.{attribute}"
    return None


@dataclass(frozen=True, slots=True)
class LoosePattern:
    """A `pattern` in which the names in `holes` stand for code of those kinds.

    If it is a call, `parameters` has the names in each of the callee's signatures.
    """

    pattern: ast.AST
    holes: Mapping[str, str]
    parameters: Sequence[Sequence[str]] = ()

    def filled(self, node: ast.AST, scope: Scope) -> Filled | None:
        found: Filled = {}
        return found if self._matches(self.pattern, node, found, scope) else None

    def _matches(self, pattern: ast.AST, node: ast.AST, found: Filled, scope: Scope) -> bool:
        def matches(mine: ast.AST, theirs: ast.AST) -> bool:
            return self._matches(mine, theirs, found, scope)

        if name := dotted_name(pattern, self.holes):
            wanted = named_object(name)
            return wanted is not UNKNOWN and any(each is wanted for each in scope.values(node))
        match pattern, node:
            case (ast.Name(name), _) | (ast.arg(name, None), ast.arg()):
                found[name] = Fragment(node, scope)
                return found[name].fits(self.holes.get(name, "any"))
            case ast.arg(name, ast.expr() as mine), ast.arg(_, ast.expr() as theirs):
                return matches(mine, theirs) and matches(ast.Name(name), node)
            case ast.Constant(None), _:
                return scope.value(node) is None
            case ast.Constant(value), _:
                return any(type(each) is type(value) and each == value for each in scope.values(node))
            case _, ast.Name() if given := assigned_once(node, scope):
                return matches(pattern, given)
            case ast.Call() as call, ast.Call() as written:
                return matches(call.func, written.func) and self._call_matches(call, written, found, scope)
            case ast.Attribute(mine, name), ast.Attribute(theirs, attribute):
                return name == attribute and matches(mine, theirs)
            case ast.Assign([mine], value), ast.Assign(targets, theirs):
                return matches(value, theirs) and any(matches(mine, each) for each in targets)
            case ast.BoolOp(operator, [first, second]), ast.BoolOp(used, operands):
                return type(operator) is type(used) and any(
                    matches(first, a) and matches(second, b) for a, b in pairwise(operands)
                )
        children = [list(ast.iter_child_nodes(each)) for each in (pattern, node)]
        return (
            type(pattern) is type(node)
            and len(children[0]) == len(children[1])
            and all(map(matches, *children))
        )

    def _call_matches(self, pattern: ast.Call, node: ast.Call, found: Filled, scope: Scope) -> bool:
        """`f()` has no arguments, and `f(...)` any. Otherwise the pattern's must be among the call's."""
        match pattern.args, pattern.keywords:
            case [], []:
                return not node.args and not node.keywords
            case [ast.Constant(value)], [] if value is ...:
                return True
        for names in (self.parameters if pattern is self.pattern else ()) or [()]:
            mine, theirs = _arguments(pattern, names), _arguments(node, names)
            if all(key in theirs and self._matches(mine[key], theirs[key], found, scope) for key in mine):
                return True
        return False


def _arguments(call: ast.Call, names: Sequence[str]) -> dict[object, ast.expr]:
    """By their parameters' names, or else by their positions. No position is known after a `*`."""
    bound: dict[object, ast.expr] = {each.arg: each.value for each in call.keywords}
    for position, argument in enumerate(call.args):
        if isinstance(argument, ast.Starred):
            break
        bound[names[position] if position < len(names) else position] = argument
    return bound
