"""A fault, with the live values around it. Only what is printed of it leaves the process."""

import ast
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Literal

from torch import nn

from scriptref.script.causes import Cause, CauseKind
from scriptref.script.errors import CompilerError
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import UserFile, UserFunction

FaultStage = Literal["compile", "save", "run", "result"]


@dataclass(frozen=True, slots=True)
class Fault:
    """`node` is the construct at fault, in the function of `scope`. A constructor call has no scope.

    `module` is the module that was being compiled. `topic` is set where the live values tell the cause, and
    `recognised` are the topics whose patterns fit the error. `advice` is for a fault that has no topic.
    """

    stage: FaultStage
    source: UserFile
    node: ast.AST
    message: str
    scope: Scope | None = None
    module: nn.Module | None = None
    error: CompilerError | None = None
    topic: str | None = None
    severity: Literal["error", "warning"] = "error"
    recognised: frozenset[str] = frozenset()
    advice: str = ""

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 1)

    @property
    def statement(self) -> ast.stmt:
        return self.source.statement(self.node)

    @property
    def causes(self) -> tuple[Cause, ...]:
        return self.error.causes if self.error else ()

    def cause(self, *kinds: CauseKind) -> Cause | None:
        """The first of one of these kinds."""
        return self.error.cause(*kinds) if self.error else None

    def has_found(self, *names: str) -> bool:
        """Whether the compiler found a type that is or holds one of these, such as `Optional`."""
        return any(each.has_found(*names) for each in self.causes)


class Reach(IntEnum):
    """How far scripting got."""

    REFUSED = 0
    COMPILED = 1
    SAVED = 2
    RIGHT = 3


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """What was found on one route. `notes` say what couldn't be checked, and `file` is the saved model.

    `judged` are the functions that the compiler read, and `unjudged` the lines that it couldn't judge.
    """

    faults: list[Fault]
    notes: list[str] = field(default_factory=list)
    file: Path | None = None
    judged: frozenset[UserFunction] = frozenset()
    unjudged: frozenset[tuple[str, int]] = frozenset()
    reach: Reach = Reach.REFUSED

    @property
    def errors(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.severity == "error"]
