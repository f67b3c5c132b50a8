"""Whether tracing would serve in place of scripting, found by tracing and then trying other inputs."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

from scriptref.backend import compat, compiler_state
from scriptref.lint.records import Tracing, TracingHazard
from scriptref.lint.wording import shown_path, tidied
from scriptref.script.errors import parse_error
from scriptref.usercode.subjects import Arguments, LintSubject, call, copied, variations
from scriptref.usercode.value_types import difference, frozen

_HAZARDS = {
    "Python boolean": ("tracing.control-flow", "a trace keeps only the branch that the example takes"),
    "Iterating over": ("tracing.control-flow", "a trace repeats this loop as often as the example does"),
    "Using len": ("tracing.python-values", "a trace keeps the example's length"),
    "Converting a tensor": ("tracing.python-values", "a trace keeps the example's value as a constant"),
}


def advise(subject: LintSubject) -> Tracing:
    training = False if subject.modules else None
    try:
        with (
            subject.scratch(training),
            subject.step("tracing the model"),
            compiler_state.fresh_compiler(),
            warnings.catch_warnings(record=True, action="always") as caught,
        ):
            traced = compat.trace(subject.model, copied(subject.inputs[0]), check_trace=False, strict=False)
            compat.save(traced, saved := io.BytesIO())
            compat.load(io.BytesIO(saved.getvalue()))
    except Exception as error:
        return Tracing(
            False, f"Tracing fails too: {tidied(parse_error(str(error)).message).partition('. ')[0]}."
        )
    hazards = sorted(dict.fromkeys(_warned(caught, subject)), key=lambda each: (each.file, each.line))
    passed = []
    for what, arguments in (*(("your inputs", each) for each in subject.inputs), *variations(subject)):
        with subject.scratch(training), subject.step("running the traced model"):
            expected = _outcome(subject.model, arguments)
            if isinstance(expected, Exception):
                continue
            result = _outcome(compat.load(io.BytesIO(saved.getvalue())), arguments)
        wrong = "is an error" if isinstance(result, Exception) else difference(expected, result)
        if wrong:
            entry = "tracing.python-values" if "size" in what else "tracing.control-flow"
            hazards.append(TracingHazard(entry, f"with {what}, the trace's result {wrong}"))
            break
        passed.append(what)
    if hazards:
        return Tracing(False, "Tracing would silently fix a branch, a size or a value:", tuple(hazards))
    tried = ", ".join(dict.fromkeys(passed))
    mode = " It keeps the mode that it was traced in, here eval." if subject.modules else ""
    return Tracing(True, f"Tracing would serve: `torch.jit.trace` gave Python's results with {tried}.{mode}")


def _warned(caught: list[warnings.WarningMessage], subject: LintSubject) -> Iterator[TracingHazard]:
    for warning in caught:
        known = next((hazard for words, hazard in _HAZARDS.items() if words in str(warning.message)), None)
        source = subject.sources.get(warning.filename)
        # An assertion that a trace leaves out changes no result.
        if known and source and not source.lines[warning.lineno - 1].lstrip().startswith("assert"):
            yield TracingHazard(*known, shown_path(warning.filename), warning.lineno)


def _outcome(function: Any, arguments: Arguments) -> Any:
    try:
        return frozen(call(function, arguments))
    except Exception as error:
        return error
