"""What the real torch does with the untouched code."""

import io
from dataclasses import dataclass, replace
from typing import Any

from scriptref.backend import compat
from scriptref.lint.records import Stage
from scriptref.script.errors import CompilerError, parse_error
from scriptref.usercode.subjects import LintSubject
from scriptref.usercode.value_types import difference


@dataclass(frozen=True, slots=True)
class Trial:
    """`failed` is the stage that the subject didn't pass. `archive` is empty unless it saved and loaded."""

    failed: Stage | None
    error: CompilerError | None = None
    difference: str = ""
    archive: bytes = b""


def try_scripting(subject: LintSubject, expected: list[Any]) -> Trial:
    """Script, save, load and run the subject, and compare its results with `expected`."""
    stage: Stage = "compile"
    archive = b""
    try:
        with subject.scratch(), subject.step("scripting the model"):
            scripted = compat.script(subject.model)
            stage = "save"
            compat.save(scripted, saved := io.BytesIO())
            model = compat.load(io.BytesIO(saved.getvalue()))
        stage, archive = "run", saved.getvalue()
        results = subject.results(model, "running the scripted model")
    except Exception as error:
        return Trial(stage, parse_error(str(error)), archive=archive)
    differs = difference(expected, results)
    return Trial("result" if differs else None, difference=differs or "", archive=archive)


def difference_in_service(subject: LintSubject, archive: bytes) -> str | None:
    """How the saved model differs where it is deployed: in eval mode, and with what earlier calls left."""
    again = replace(subject, inputs=subject.inputs * 2)
    try:
        with again.scratch(training=False):
            expected = again.results(subject.model, "running the model in Python")
    except Exception:
        return None
    try:
        model = compat.load(io.BytesIO(archive)).eval()
        return difference(expected, again.results(model, "running the scripted model"))
    except Exception as error:
        return f"is an error, {parse_error(str(error)).message}"
