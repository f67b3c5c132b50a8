"""Find a branch that the deployed model never takes, and that alone leads to many faults."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scriptref.diagnosis.faults import Fault
from scriptref.usercode.evidence import Evidence
from scriptref.usercode.sources import UserFile, UserFunction, reads

MANY = 3


@dataclass(frozen=True, slots=True)
class DeadBranch:
    """One side of `statement` doesn't run in eval mode, and `faults` are reached only through it."""

    source: UserFile
    statement: ast.If
    is_else: bool
    faults: list[Fault]

    @property
    def is_for_training(self) -> bool:
        return any(getattr(each, "attr", "") == "training" for each in ast.walk(self.statement.test))

    @property
    def guard(self) -> str:
        """A test that the compiler decides, so that it doesn't read that side."""
        test = self.statement.test
        text = f"({ast.unparse(test)})" if isinstance(test, ast.BoolOp | ast.IfExp) else ast.unparse(test)
        return (
            f"torch.jit.is_scripting() or {text}"
            if self.is_else
            else f"not torch.jit.is_scripting() and {text}"
        )


def dead_branches(evidence: Evidence, faults: Sequence[Fault]) -> Iterator[DeadBranch]:
    """The one with the most faults first. No fault is counted twice."""
    functions = {each.node: each for each in evidence.called}
    functions |= {each.scope.definition.node: each.scope.definition for each in faults if each.scope}
    callers = _callers(list(functions.values()))
    found = []
    for function in functions.values():
        for node in (each for each in ast.walk(function.node) if isinstance(each, ast.If)):
            for side in (node.body, node.orelse):
                if side and _is_dead(node, side, function, evidence):
                    inside = _reached_only_from(side, callers)
                    behind = [each for each in faults if each.node in inside]
                    found.append(DeadBranch(function.source, node, side is node.orelse, behind))
    taken: set[int] = set()
    for each in sorted(found, key=lambda each: -len(each.faults)):
        if each.faults and taken.isdisjoint(map(id, each.faults)):
            taken.update(map(id, each.faults))
            yield each


def _is_dead(statement: ast.If, side: list[ast.stmt], function: UserFunction, evidence: Evidence) -> bool:
    """Whether a test of the module's own settings ran in eval mode, and never led to this side."""

    def ran(node: ast.AST) -> bool:
        seen = (evidence.seen[each] for each in ast.walk(node) if each in evidence.seen)
        return any(evidence.subject.modes[-1] in each.modes for each in seen)

    names = {each.id for each in reads(statement.test)} & function.local_names
    return names == {"self"} and ran(statement.test) and not any(map(ran, side))


def _callers(functions: list[UserFunction]) -> dict[ast.FunctionDef, set[ast.AST]]:
    """For each function, the nodes in any of them that have its name."""
    uses: defaultdict[str, set[ast.AST]] = defaultdict(set)
    for node in (node for each in functions for node in ast.walk(each.node)):
        if isinstance(node, ast.Attribute | ast.Name):
            uses[node.attr if isinstance(node, ast.Attribute) else node.id].add(node)
    return {each.node: uses[each.node.name] for each in functions}


def _reached_only_from(side: list[ast.stmt], callers: dict[ast.FunctionDef, set[ast.AST]]) -> set[ast.AST]:
    """A submodule's `forward` is left out, since it is compiled whether or not anything calls it."""
    inside = {node for each in side for node in ast.walk(each)}
    left = {function: uses for function, uses in callers.items() if uses and function.name != "forward"}
    while more := [function for function, uses in left.items() if uses <= inside]:
        for function in more:
            inside.update(ast.walk(function))
            del left[function]
    return inside
