"""One run of `lint` beside torch: in a host for the command, and in the caller's process for a live model."""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from scriptref.backend import compiler_state
from scriptref.config.trap_patterns import TrapPattern
from scriptref.diagnosis import tracing
from scriptref.diagnosis.diagnose import Diagnosis, diagnose, home
from scriptref.diagnosis.faults import Fault
from scriptref.files import write_file
from scriptref.lint.fixing.verifying import Behaviour
from scriptref.lint.records import LintFinding
from scriptref.lint.requests import Examination, FileChange, LintAnswer, LintRequest, Unnamed
from scriptref.lint.wording import condensed, shown_path, tidied
from scriptref.rewrites import is_writable_file, proposals
from scriptref.usercode.loading import as_arguments, loaded, require_model
from scriptref.usercode.sources import Sources
from scriptref.usercode.subjects import LintSubject, process_kept


def answer(request: LintRequest) -> LintAnswer:
    with process_kept():
        with loaded(request, {}) as subject:
            diagnosis = diagnose(subject, request.traps)
            before = _examination(subject, diagnosis, request.save_in)
            if not request.rewrite or not any(each.finding.fixable for each in before.found):
                return _unchanged(before, diagnosis, request)
            behaviour = Behaviour(subject)
        return _mended(request, behaviour, diagnosis, before)


def _unchanged(before: Examination, diagnosis: Diagnosis, request: LintRequest) -> LintAnswer:
    outside = {
        shown_path(each.source.file) for each in diagnosis.errors if not is_writable_file(each.source.file)
    }
    if request.rewrite and outside:
        note = f"Only your files under the current folder are rewritten, not {', '.join(sorted(outside))}."
        before = replace(before, notes=(*before.notes, note))
    return LintAnswer(before, before)


def _mended(request: LintRequest, behaviour: Behaviour, first: Diagnosis, before: Examination) -> LintAnswer:
    from scriptref.lint.fixing.rounds import Mender  # Only rewriting pays for importing LibCST.

    mender = Mender(request, behaviour)
    version = mender.mend(first)
    after = before
    if version.files:
        with compiler_state.fresh_compiler(), loaded(request, version.files) as subject:
            after = _examination(subject, version.diagnosis, request.save_in)
    # Every rewrite has been tried on what remains.
    proposed = (each.finding for each in after.found if each.finding.fixable)
    if tried := dict.fromkeys(f"{each.file}:{each.line}" for each in proposed):
        after = replace(after, notes=(*after.notes, f"No rewrite passed the check at {', '.join(tried)}."))
    found = tuple(replace(each, finding=structs.replace(each.finding, fixable=False)) for each in after.found)
    changes = tuple(
        FileChange(Path(file), mender.originals[file], new) for file, new in version.files.items()
    )
    return LintAnswer(
        replace(before, notes=(*before.notes, *mender.notes)),
        replace(after, found=found, notes=(*after.notes, *mender.notes)),
        changes,
        tuple(_unnamed(fault, fixable=True) for fault in version.fixed),
    )


def examine_live(
    model: Any, inputs: list[Any], save_in: Path | None, traps: tuple[TrapPattern, ...]
) -> Examination:
    require_model(model, "the model")
    arguments = tuple(as_arguments(each, "an item of `inputs`") for each in inputs)
    subject = LintSubject(model, arguments, Sources(), "<model>")
    with process_kept(), compiler_state.fresh_compiler():
        return _examination(subject, diagnose(subject, traps), save_in)


def _examination(subject: LintSubject, diagnosis: Diagnosis, save_in: Path | None) -> Examination:
    ok, archive = not diagnosis.trial.failed, diagnosis.trial.archive
    saved = save_in / f"{zlib.crc32(archive)}.pt" if save_in and archive else None
    if saved:
        write_file(saved, archive)
    source, node = home(subject)
    return Examination(
        ok,
        tuple(_unnamed(each, each.severity == "error" and any(proposals(each))) for each in diagnosis.faults),
        tuple(diagnosis.notes),
        tracing.advise(subject) if subject.inputs and not ok else None,
        (shown_path(source.file), getattr(node, "lineno", 1)),
        saved,
    )


def _unnamed(fault: Fault, fixable: bool) -> Unnamed:
    file, code = shown_path(fault.source.file), fault.source.lines[fault.line - 1].strip()
    message = tidied(condensed(fault.message))
    finding = LintFinding(fault.severity, fault.stage, file, fault.line, fault.topic, message, fixable, code)
    return Unnamed(finding, fault.error)
