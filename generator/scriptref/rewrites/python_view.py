"""A file as Python runs it: without its annotations, and without the branches that only scripted code takes.

A safe rewrite must leave that as it was, unless its rule has a proof.
"""

import ast
from itertools import pairwise
from typing import Any

from scriptref.usercode.sources import UserFile
from scriptref.usercode.trees import rebuilt


def is_same_in_python(old: ast.Module, new: ast.Module) -> bool:
    return ast.dump(rebuilt(old, _for_python)) == ast.dump(rebuilt(new, _for_python))


def is_scripted_only(source: UserFile, node: ast.AST) -> bool:
    """Whether it is in a branch that Python never takes."""
    return any(
        isinstance(outer, ast.If | ast.IfExp)
        and _outcome(outer.test) is False
        and (inner is outer.body or (isinstance(outer, ast.If) and inner in outer.body))
        for inner, outer in pairwise(source.outwards(node))
    )


def _outcome(test: ast.expr, is_scripted: bool = False) -> bool | None:
    """None unless `is_scripting()` decides it before anything else is evaluated."""
    match test:
        case ast.Call(ast.Attribute(ast.Attribute(ast.Name(), "jit"), "is_scripting"), [], []):
            return is_scripted
        case ast.UnaryOp(ast.Not(), inner) if (outcome := _outcome(inner, is_scripted)) is not None:
            return not outcome
        case ast.BoolOp(operator, [first, *_]) if _outcome(first, is_scripted) is isinstance(
            operator, ast.Or
        ):
            return isinstance(operator, ast.Or)
    return None


def side_taken(node: ast.If | ast.IfExp, is_scripted: bool) -> Any:
    """The side of a branch that Python or the compiler takes, or the branch if that is not decided."""
    outcome = _outcome(node.test, is_scripted)
    return node if outcome is None else node.body if outcome else node.orelse


def _for_python(_: ast.AST, node: Any) -> Any:
    match node:
        case ast.If() | ast.IfExp():
            return side_taken(node, is_scripted=False)
        case ast.Assert(test) if _outcome(test):
            return []
        case ast.Import([ast.alias("torch" | "math", None)]) | ast.ImportFrom("typing"):
            return []
        case ast.AnnAssign(target, _, ast.expr() as value):
            return ast.Assign([target], value)
        case ast.Call(ast.Attribute(ast.Attribute(ast.Name(), "jit"), "annotate"), [_, value]):
            return value
        case ast.arg():
            node.annotation = None
        case ast.FunctionDef():
            node.returns = None
    return node
