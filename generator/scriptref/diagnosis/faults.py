"""A fault, with the live values around it. Only what is printed of it leaves the process."""

import ast
from dataclasses import dataclass

from torch import nn

from scriptref.lint.records import Severity, Stage
from scriptref.lint.wording import plain
from scriptref.script.errors import CompilerError
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import UserFile


@dataclass(frozen=True, slots=True)
class Fault:
    """`node` is the construct at fault, in the function of `scope`. A constructor call has no scope.

    `module` is the module that was being compiled. `topic` is set where the live values tell the cause.
    """

    stage: Stage
    source: UserFile
    node: ast.AST
    message: str
    scope: Scope | None = None
    module: nn.Module | None = None
    error: CompilerError | None = None
    topic: str | None = None
    severity: Severity = "error"

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 1)

    @property
    def statement(self) -> ast.stmt:
        return self.source.statement(self.node)

    @property
    def said(self) -> str:
        """The compiler's own words."""
        return plain(self.error.message) if self.error else ""
