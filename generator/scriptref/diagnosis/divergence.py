"""Find the first line at which the scripted code and Python part ways.

Both run a copy of the code that hands each assigned or returned value, and each branch taken, to a tap.
"""

import ast
import builtins
from collections import defaultdict, deque
from contextlib import suppress
from typing import Any

import torch

from scriptref.backend import compat, compiler_state
from scriptref.diagnosis.faults import Fault
from scriptref.usercode.evidence import Evidence, Scope
from scriptref.usercode.outcomes import differs, frozen, outcomes
from scriptref.usercode.sources import UserFunction, bound_names
from scriptref.usercode.subjects import Mode
from scriptref.usercode.trees import call_of, rebuilt, running
from scriptref.usercode.value_types import is_writable

_TAP = "scriptref_tap"
_Tapped = tuple[Scope, ast.stmt, str]
"""A statement, and the words for the value that it hands over."""


def first_divergence(evidence: Evidence, mode: Mode) -> Fault | None:
    subject = evidence.subject
    places: list[_Tapped] = []
    taken: list[tuple[int, object]] = []
    trees = {each.node: _tapped(Scope(evidence, each), places) for each in evidence.called}

    @torch.jit.ignore  # type: ignore[untyped-decorator]
    def tap(index: int, value: Any) -> None:
        taken.append((index, frozen(value)))

    def read(function: Any) -> tuple[str, str] | None:
        found = subject.sources.definition(function)
        return ("<tapped>", _text(found, trees[found.node])) if found and found.node in trees else None

    python: defaultdict[int, deque[object]] = defaultdict(deque)
    with compiler_state.replaced(builtins, _TAP, tap), suppress(Exception):
        with subject.scratch(mode), running((each, trees[each.node]) for each in evidence.called):
            list(outcomes(subject, subject.model, subject.calls, "running the model in Python"))
        for index, value in taken:
            python[index].append(value)
        taken.clear()
        with subject.scratch(mode), compiler_state.fresh_compiler(), compiler_state.reading(read):
            list(outcomes(subject, compat.script(subject.model), subject.calls, "running the scripted model"))
    for index, value in taken:
        if python[index] and (mismatch := differs(python[index].popleft(), value)):
            scope, statement, what = places[index]
            return Fault("result", scope.definition.source, statement, f"scripted, {what} {mismatch}", scope)
    return None


def _text(definition: UserFunction, tree: ast.FunctionDef) -> str:
    return "\n".join([ast.unparse(ast.fix_missing_locations(tree)), *definition.type_comments, ""])


def _tapped(scope: Scope, places: list[_Tapped]) -> ast.FunctionDef:
    def place(statement: ast.stmt, what: str) -> int:
        places.append((scope, statement, what))
        return len(places) - 1

    def tap(index: int, value: ast.expr) -> ast.stmt:
        return ast.Expr(call_of(_TAP, ast.Constant(index), value))

    def change(node: ast.AST, copy: Any) -> Any:
        match node:
            case ast.If(test) if "is_scripting" not in ast.unparse(test):
                index = place(node, "the condition")
                copy.body.insert(0, tap(index, ast.Constant(True)))
                copy.orelse.insert(0, tap(index, ast.Constant(False)))
            case ast.Return(ast.expr() as value) if is_writable(scope.type(value)):
                name = f"result_{node.lineno}"
                kept, result = (
                    ast.Assign([ast.Name(name, ast.Store())], copy.value),
                    ast.Name(name, ast.Load()),
                )
                return [kept, tap(place(node, "the result"), result), ast.Return(result)]
            case ast.Assign() | ast.AugAssign() | ast.AnnAssign() | ast.Expr():
                names = _changed_variables(node, scope)
                return [copy, *(tap(place(node, f"`{each}`"), ast.Name(each, ast.Load())) for each in names)]
        return copy

    tree: ast.FunctionDef = rebuilt(scope.definition.node, change)
    return tree


def _changed_variables(statement: ast.stmt, scope: Scope) -> list[str]:
    """Those that it assigns, and those that it may change in place."""
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
    names = {each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)}
    loops = [each.target for each in ast.walk(statement) if isinstance(each, ast.comprehension)]
    local = (names & scope.definition.local_names).difference(*map(bound_names, loops))
    return sorted(
        name for name in local if (types := scope.variable_types(name)) and all(map(is_writable, types))
    )
