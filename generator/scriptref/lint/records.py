"""The report of `lint`. Its fields are the fields of its JSON."""

from typing import Literal

from msgspec import Struct

Severity = Literal["error", "warning"]
Stage = Literal["compile", "save", "run", "result", "target"]


class LintFinding(Struct, frozen=True):
    """One fault, at a line of the user's own code. `entry` is the catalog's name for its cause.

    `cause` and `fix` are the entry's words, and `message` is about this line. `code` is the line's text.
    """

    severity: Severity
    stage: Stage
    file: str
    line: int
    entry: str | None
    message: str
    fixable: bool = False
    code: str = ""
    cause: str = ""
    fix: str = ""


class TracingHazard(Struct, frozen=True):
    """Something that a trace would fix in place. `file` and `line` are null where the place isn't known."""

    entry: str
    message: str
    file: str | None = None
    line: int | None = None


class Tracing(Struct, frozen=True):
    """Whether `torch.jit.trace` would do in place of scripting."""

    serves: bool
    message: str
    hazards: tuple[TracingHazard, ...] = ()


class LintReport(Struct, frozen=True):
    """`ok` is torch's own verdict. `notes` say what couldn't be checked, and why a rewrite was left out.

    `fixed` are the findings that `diff` mends. `accepted` is null unless a target or a release judged the
    saved model.
    """

    ok: bool
    findings: tuple[LintFinding, ...] = ()
    notes: tuple[str, ...] = ()
    tracing: Tracing | None = None
    accepted: bool | None = None
    fixed: tuple[LintFinding, ...] = ()
    diff: str = ""
