"""One run of `lint` beside torch: in a host for the command, and in the caller's process for a live model."""

import zlib
from pathlib import Path
from typing import Any

from scriptref.files import write_file
from scriptref.lint import internals
from scriptref.lint.faults import Fault
from scriptref.lint.finding import tracing
from scriptref.lint.finding.examining import Diagnosis, diagnose, home
from scriptref.lint.loading import as_arguments, loaded, require_model
from scriptref.lint.records import LintFinding
from scriptref.lint.requests import Examination, LintAnswer, LintRequest, Unnamed
from scriptref.lint.sources import Sources
from scriptref.lint.subjects import Subject, process_kept
from scriptref.lint.wording import shown_path, tidied


def answer(request: LintRequest) -> LintAnswer:
    with process_kept(), loaded(request, {}) as subject:
        before = _examination(subject, diagnose(subject), request.save_in)
    return LintAnswer(before, before)


def examine_live(model: Any, inputs: list[Any], save_in: Path | None) -> Examination:
    require_model(model, "the model")
    arguments = tuple(as_arguments(each, "an item of `inputs`") for each in inputs)
    subject = Subject(model, arguments, Sources(), "<model>")
    with process_kept(), internals.fresh_compiler():
        return _examination(subject, diagnose(subject), save_in)


def _examination(subject: Subject, diagnosis: Diagnosis, save_in: Path | None) -> Examination:
    ok = not diagnosis.trial.failed
    archive = diagnosis.trial.archive
    saved = save_in / f"{zlib.crc32(archive)}.pt" if save_in and archive else None
    if saved:
        write_file(saved, archive)
    source, node = home(subject)
    return Examination(
        ok,
        tuple(_unnamed(fault, False) for fault in diagnosis.faults),
        tuple(diagnosis.notes),
        tracing.advise(subject) if subject.inputs and not ok else None,
        (shown_path(source.file), getattr(node, "lineno", 1)),
        saved,
    )


def _unnamed(fault: Fault, fixable: bool) -> Unnamed:
    file, code = shown_path(fault.source.file), fault.source.lines[fault.line - 1].strip()
    finding = LintFinding(
        fault.severity, fault.stage, file, fault.line, fault.topic, tidied(fault.message), fixable, code
    )
    return Unnamed(finding, fault.error)
