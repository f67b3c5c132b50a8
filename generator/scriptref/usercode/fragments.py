"""A part of the user's code, with what it was seen to hold."""

import ast
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from scriptref.usercode.evidence import Scope, Seen
from scriptref.usercode.sources import reads


@dataclass(frozen=True)
class Fragment:
    """An expression, a parameter, or the target of an assignment. A row's `when` reads its properties."""

    node: ast.AST
    scope: Scope

    @cached_property
    def _seen(self) -> list[Seen]:
        """A run records no targets, so those of assignments are known from other code."""
        match self.node:
            case ast.Name(name, ast.Store()):
                bindings = self.scope.definition.bindings.get(name, ())
                given = (assigned_value(each, self.scope) or each for each in bindings)
                earlier = [each for each in (*given, *self.uses) if _start(each) < _start(self.node)]
                seen = [self.scope.seen(each) for each in sorted(earlier, key=_start)]
                return [each for each in seen if each.types][-1:]
            case ast.Attribute(owner, name, ast.Store()):
                held = Seen()
                for each in self.scope.values(owner):
                    if hasattr(each, name):
                        held.add(getattr(each, name))
                return [held]
        return [self.scope.seen(self.node)]

    @property
    def types(self) -> set[str]:
        """As TorchScript names them, such as `List[int]`."""
        return {str(each) for seen in self._seen for each in seen.types}

    @property
    def classes(self) -> set[type]:
        return {each for seen in self._seen for each in seen.classes}

    @property
    def dtypes(self) -> set[torch.dtype]:
        return {each for seen in self._seen for each in seen.dtypes}

    @property
    def ranks(self) -> set[int]:
        return {each for seen in self._seen for each in seen.ranks}

    @property
    def values(self) -> list[Any]:
        """Tensors are left out."""
        return [each for seen in self._seen for each in seen.values]

    @property
    def items(self) -> list["Fragment"]:
        """The items of a tuple that is written out, or else the part itself."""
        nodes = self.node.elts if isinstance(self.node, ast.Tuple) else [self.node]
        return [Fragment(each, self.scope) for each in nodes]

    @property
    def name(self) -> str | None:
        """That of a variable or a parameter."""
        match self.node:
            case ast.Name(name) | ast.arg(name):
                return name
        return None

    @property
    def uses(self) -> list[ast.Name]:
        """Each place where its function reads this variable."""
        return [each for each in reads(self.scope.definition.node) if each.id == self.name]

    @property
    def parent(self) -> ast.AST:
        return self.scope.definition.source.parents[self.node]

    def fits(self, kinds: str) -> bool:
        """Whether it ever had one of `kinds`: a type, its outer name, the name of a class, or `any`."""
        types = {each for seen in self._seen for each in seen.types}
        names = {name.replace(" ", "") for each in types for name in (str(each), each.name)}
        return not {"any", *names, *(each.__name__ for each in self.classes)}.isdisjoint(kinds.split())


def assigned_value(target: ast.AST, scope: Scope) -> ast.expr | None:
    """The right side of the plain assignment whose whole target this is."""
    parent = scope.definition.source.parents[target]
    return parent.value if isinstance(parent, ast.Assign | ast.AnnAssign) else None


def assigned_once(node: ast.AST, scope: Scope) -> ast.expr | None:
    """What a variable was given, if nothing else gives it a value and that is no other variable."""
    if not (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)):
        return None
    bindings = scope.definition.bindings.get(node.id, [])
    value = assigned_value(bindings[0], scope) if len(bindings) == 1 else None
    return value if value and not isinstance(value, ast.Name) and _start(value) < _start(node) else None


def _start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)
