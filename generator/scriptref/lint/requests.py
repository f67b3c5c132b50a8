"""The job that the command hands to a host, and its answer. The caller imports this, so torch comes late."""

from dataclasses import dataclass
from pathlib import Path

from scriptref.config.trap_patterns import TrapPattern
from scriptref.isolation.host import Progress
from scriptref.lint.records import LintFinding, Tracing
from scriptref.lint.wording import tidied
from scriptref.script.errors import CompilerError

DEFAULT_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class LintRequest:
    """`expression` and each of `inputs` are evaluated in `where`. A model that saves goes in `save_in`."""

    where: str
    expression: str
    inputs: tuple[str, ...] = ()
    seconds: float = DEFAULT_SECONDS
    rewrite: bool = False
    save_in: Path | None = None
    traps: tuple[TrapPattern, ...] = ()


@dataclass(frozen=True, slots=True)
class Unnamed:
    """A finding that the catalog has yet to name. Its `entry` is set where the live values told the cause."""

    finding: LintFinding
    error: CompilerError | None = None

    @property
    def said(self) -> str:
        """The compiler's own words."""
        return tidied(self.error.message) if self.error else ""


@dataclass(frozen=True, slots=True)
class Examination:
    """What was found in one version of the code. `home` is the file and line of the module or function."""

    ok: bool
    found: tuple[Unnamed, ...]
    notes: tuple[str, ...]
    tracing: Tracing | None
    home: tuple[str, int]
    saved: Path | None


@dataclass(frozen=True, slots=True)
class FileChange:
    path: Path
    old: bytes
    new: bytes


@dataclass(frozen=True, slots=True)
class LintAnswer:
    """`after` is the examination of the code with `changes` made, which mend `fixed`."""

    before: Examination
    after: Examination
    changes: tuple[FileChange, ...] = ()
    fixed: tuple[Unnamed, ...] = ()


def examine(request: LintRequest, progress: Progress) -> LintAnswer:
    from scriptref.lint.session import answer

    return answer(request)
