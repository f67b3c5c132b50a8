"""Try the rewrites round by round, since one fault may hide another, and keep those that are verified."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from scriptref.backend import compiler_state
from scriptref.diagnosis.diagnose import Diagnosis, diagnose
from scriptref.diagnosis.faults import Fault
from scriptref.errors import InputError
from scriptref.lint.fixing.verifying import Behaviour
from scriptref.lint.requests import LintRequest
from scriptref.rewrites import Proposal, proposals
from scriptref.rewrites.editor.apply import Uneditable, edited
from scriptref.rewrites.editor.edits import Edit, clash
from scriptref.rewrites.editor.imports import imports_for
from scriptref.rewrites.snippets import spelled
from scriptref.usercode.loading import loaded
from scriptref.usercode.sources import own_expressions

MAX_ROUNDS = 25

_Batch = list[tuple[Fault, Proposal]]


@dataclass(frozen=True, slots=True)
class Version:
    """The code with `files` in place of the user's, which mends `fixed`."""

    diagnosis: Diagnosis
    files: dict[str, bytes] = field(default_factory=dict)
    fixed: tuple[Fault, ...] = ()


class Mender:
    """`originals` are the user's files as they were read."""

    def __init__(self, request: LintRequest, behaviour: Behaviour) -> None:
        self._request, self._behaviour = request, behaviour
        self._refused: set[object] = set()
        self.originals: dict[str, bytes] = {}
        self.notes: dict[str, None] = {}

    def mend(self, first: Diagnosis) -> Version:
        if not self._behaviour.is_known:
            self.notes["Nothing was rewritten: the inputs run in neither eval nor training mode."] = None
            return Version(first)
        versions = [Version(first)]
        reached = 0
        # A rewrite that was refused may work after others, and a second run must find nothing left to do.
        while len(versions) > reached:
            reached = len(versions)
            self._refused.clear()
            while len(versions) <= MAX_ROUNDS and (batch := self._batch(versions[-1])):
                if version := self._advance(versions[-1], batch):
                    versions.append(version)
        # A model that doesn't compile is better than one that compiles and is wrong.
        while len(versions) > 1 and not self._is_sound(versions[-1]):
            self.notes[
                "Some rewrites were left out: with them it scripts, but doesn't give the old results."
            ] = None
            versions.pop()
        return versions[-1]

    def _batch(self, version: Version) -> _Batch:
        """The first untried rewrite of each fault, as far as they can be made together."""
        batch: _Batch = []
        edits: dict[object, list[Edit]] = {}
        for fault in version.diagnosis.errors:
            proposal = next(
                (each for each in proposals(fault) if _key(fault, each) not in self._refused), None
            )
            if proposal and not any(
                clash(new, old) for new in proposal.edits for old in edits.get(_top(new), ())
            ):
                batch.append((fault, proposal))
                for edit in proposal.edits:
                    edits.setdefault(_top(edit), []).append(edit)
        return batch

    def _advance(self, version: Version, batch: _Batch) -> Version | None:
        """The next version, or None after finding a rewrite to refuse."""
        while not (new := self._try(version, batch)) and len(batch) > 1:
            batch = batch[: len(batch) // 2]
        old_count = Counter(map(_kind, version.diagnosis.errors))
        new_count = old_count
        if new:
            hidden = _constructs_beside(version.diagnosis.errors)
            left = (each for each in new.diagnosis.errors if (_kind(each), ast.dump(each.node)) not in hidden)
            new_count = Counter(map(_kind, left))
        useless = [
            _key(fault, proposal)
            for fault, proposal in batch
            if new_count[_kind(fault)] >= old_count[_kind(fault)]
        ]
        self._refused.update(useless)
        return None if useless else new

    def _try(self, version: Version, batch: _Batch) -> Version | None:
        try:
            files = version.files | dict(self._files(version, batch))
            with compiler_state.fresh_compiler(), loaded(self._request, files) as subject:
                forks = any("is_scripting" in edit.code for _, each in batch for edit in each.edits)
                if self._behaviour.is_kept(subject, scripted=False) and (
                    not forks or self._behaviour.is_kept_in_script_branches(subject)
                ):
                    return Version(
                        diagnose(subject, self._request.traps),
                        files,
                        (*version.fixed, *(fault for fault, _ in batch)),
                    )
        except Uneditable:
            return None
        except InputError:
            pass
        if len(batch) == 1:
            fault = batch[0][0]
            line = fault.source.lines[fault.line - 1].strip()
            self.notes[f"A rewrite for `{line}` was left out: it didn't give the old results in Python."] = (
                None
            )
        return None

    def _files(self, version: Version, batch: _Batch) -> Iterator[tuple[str, bytes]]:
        edits = dict.fromkeys(edit for _, proposal in batch for edit in proposal.edits)
        for source in dict.fromkeys(edit.source for edit in edits):
            if source.file not in self.originals:
                self.originals[source.file] = Path(source.file).read_bytes()
            data = version.files.get(source.file) or self.originals[source.file]
            if ast.dump(ast.parse(data)) != ast.dump(source.tree):
                raise Uneditable
            own = [
                replace(edit, code=spelled(source, edit.code, ("torch",)))
                for edit in edits
                if edit.source is source
            ]
            yield source.file, edited(data, source, [*own, *imports_for(source, own)])

    def _is_sound(self, version: Version) -> bool:
        if failed := version.diagnosis.trial.failed:
            return failed != "result"
        with compiler_state.fresh_compiler(), loaded(self._request, version.files) as subject:
            return self._behaviour.is_kept(subject, scripted=True)


def _top(edit: Edit) -> object:
    return list(edit.source.outwards(edit.node))[-2]


def _kind(fault: Fault) -> tuple[object, ...]:
    """What stays the same about a fault while the code around it is edited."""
    names = [
        each.name
        for each in fault.source.outwards(fault.node)
        if isinstance(each, ast.FunctionDef | ast.ClassDef)
    ]
    return fault.source.file, *names, fault.said or fault.topic, getattr(fault.node, "arg", None)


def _constructs_beside(faults: list[Fault]) -> set[tuple[tuple[object, ...], str]]:
    """What else the faults' statements hold. A fault of the same kind that turns up there was only hidden."""
    inside = (each for each in faults if isinstance(each.node, ast.expr))
    beside = {(_kind(each), ast.dump(part)) for each in inside for part in own_expressions(each.statement)}
    return beside - {(_kind(each), ast.dump(each.node)) for each in faults}


def _key(fault: Fault, proposal: Proposal) -> object:
    return (
        _kind(fault),
        proposal.rewrite,
        *((edit.code, ast.dump(edit.node)[:200]) for edit in proposal.edits),
    )
