"""Try each route in turn, the one that keeps the most first, until a file is verified."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import structs
from torch import nn

from scriptref.backend import compat
from scriptref.errors import InputError
from scriptref.models.criteria import criteria_for
from scriptref.save import as_written, boundary, for_runtime, from_file
from scriptref.save.drafts import Blocked, DraftFile
from scriptref.save.expecting import BRIEF, THOROUGH, Expectations, expectations_of, with_defaults
from scriptref.save.exported import WAYS, Exporter
from scriptref.save.heap import Pristine
from scriptref.save.launch import SavedSpec, SaveRequest
from scriptref.save.playing import Player
from scriptref.save.records import SaveFinding, SaveReport
from scriptref.save.requests import Terms
from scriptref.save.runtime.acceptance import judge_here
from scriptref.save.runtime.converting import example_inputs
from scriptref.save.runtime.records import Alteration
from scriptref.save.specialised import Specialiser, line_of
from scriptref.save.specialiser.program import SourceLine
from scriptref.save.thresholds import thresholds
from scriptref.save.verifying import verify
from scriptref.usercode.calls import ModelCall
from scriptref.usercode.evidence import noting_calls
from scriptref.usercode.loading import calls_on, live_subject, load, users_code
from scriptref.usercode.sources import UserFunction
from scriptref.usercode.subjects import UserModel, process_kept


@dataclass(frozen=True, slots=True)
class _Attempt:
    """`what` is tried, in words. What its file is held to is worked out only if there is a file."""

    what: str
    make: Callable[[Path], DraftFile]
    expectations: Callable[[], Expectations]
    is_last_resort: bool = False


def save_requested(request: SaveRequest) -> SaveReport:
    """In a host, which this spends."""
    sys.path[:0] = request.search_path
    with Player(request.terms.folder) as player:
        if isinstance(request.model, SavedSpec):
            return _save_file(request.model, request.terms, request.seconds, player)
        (subject,) = load([request.model], {}, request.seconds)
        return save_code(subject, request.terms, player)


def save_live(model: Any, inputs: Any, calls: Iterable[Any], terms: Terms) -> SaveReport:
    """In the caller's own process."""
    subject = live_subject(model, inputs, calls)
    if not subject.calls:
        raise InputError("save needs `inputs` or `calls`, on which the file is verified")
    with Player(terms.folder) as player, process_kept():
        return save_code(subject, terms, player)


def save_code(subject: UserModel, terms: Terms, player: Player) -> SaveReport:
    """The model is left as it was."""
    modes = [
        (each, each.training)
        for each in (subject.model.modules() if isinstance(subject.model, nn.Module) else ())
    ]
    pristine = None
    try:
        called: list[UserFunction] = []
        with users_code("it fails in Python, in eval mode", subject.sources):
            _settle(subject)
            pristine = Pristine([subject.model])
            with noting_calls(subject, called), subject.step("running the model in Python"):
                limits = boundary.run_for_limits(subject)
        pristine.restore()
        codes = {each.function.__code__ for each in called}
        specialiser = Specialiser(subject, pristine, codes, for_runtime.droppable_guards(terms))
        home = line_of(subject, subject.calls[0].method)
        attempts = _attempts(specialiser, terms, thresholds(subject, called))
        report = _Saver(terms, subject.calls, player, home).first_verified(attempts)
        return structs.replace(report, limits=report.limits + limits * report.ok)
    finally:
        if pristine:
            pristine.restore()
        for module, was_training in modes:
            module.training = was_training


def _settle(subject: UserModel) -> None:
    """Put it in eval mode, and have its lazy layers make their weights."""
    if isinstance(subject.model, nn.Module):
        subject.model.eval()
        if any(map(nn.parameter.is_lazy, (*subject.model.parameters(), *subject.model.buffers()))):
            subject.calls[0].copy().make(subject.model)


def _attempts(specialiser: Specialiser, terms: Terms, compared: Sequence[float]) -> Iterator[_Attempt]:
    subject, pristine = specialiser.subject, specialiser.pristine
    thorough = cache(partial(expectations_of, subject, pristine, compared, THOROUGH))
    # The compiler keeps every decision, so only a file that we alter needs many trials.
    brief = (
        thorough if terms.criteria else cache(partial(expectations_of, subject, pristine, compared, BRIEF))
    )

    def trials() -> list[ModelCall]:
        pristine.restore()
        return brief().calls

    def as_it_is(file: Path) -> DraftFile:
        try:
            return as_written.scripted(subject, terms.differences, trials, file)
        finally:
            pristine.restore()

    def written(keeps_control: bool, keeps_settings: bool = False) -> Callable[[Path], DraftFile]:
        # The specialiser runs code that no call reaches, so what Python does is noted first.
        thorough()
        return partial(specialiser.draft, keeps_control=keeps_control, keeps_settings=keeps_settings)

    if terms.route == "export":
        exporter = Exporter(specialiser, thorough())
        yield from (
            _Attempt(what, partial(exporter.draft, sizes), thorough, sizes != "any")
            for sizes, what in WAYS.items()
        )
        return
    if terms.route != "trace":
        yield _Attempt("scripting it as it is", as_it_is, brief)
        # A runtime has no use for a parameter that nobody passes.
        if not terms.criteria and any(any(with_defaults(subject, each)) for each in subject.calls):
            yield _Attempt("scripting it for this object", written(True, keeps_settings=True), thorough)
        yield _Attempt("scripting it for this object", written(True), thorough)
    if terms.route != "script":
        yield _Attempt("tracing it", written(False), thorough, is_last_resort=True)


def _save_file(spec: SavedSpec, terms: Terms, seconds: float, player: Player) -> SaveReport:
    file, name = spec.path.resolve(), str(spec.path)
    verdict = judge_here(spec.path, criteria_for(None, None, None, None))
    try:
        model = compat.load(str(file), map_location="cpu")
    except RuntimeError as error:
        raise InputError(
            f"{name}: torch doesn't load it: {str(error).strip().partition(chr(10))[0]}"
        ) from None
    calls = calls_on(model, spec.calls, seconds) or [
        ModelCall(each, method=method) for method, each in example_inputs(file).items()
    ]
    if not calls:
        raise InputError(f"{name}: give --inputs or --call, on which the new file is verified")
    changes: tuple[Alteration, ...] = ()
    if any(getattr(each, "training", False) for each in model.modules()):
        file = from_file.in_eval_mode(file, terms.folder / "given.pt")
        changes = (Alteration("It is put in eval mode."),)
    del model
    has_state = any(each.changes for each in verdict.methods)
    expectations = from_file.expectations_of_file(file, name, calls, has_state, player)
    what, make = "mending the file", partial(from_file.copied, file, changes=changes)
    if terms.route == "export":
        what, make = "converting the file", partial(from_file.converted, file, tuple(calls), expectations)
    return _Saver(terms, calls, player).first_verified([_Attempt(what, make, lambda: expectations)])


def _with_reason(report: SaveReport, attempt: _Attempt, findings: list[SaveFinding]) -> SaveReport:
    """Say why a file is one of the last resorts, which keep less."""
    if not (attempt.is_last_resort and findings):
        return report
    last = findings[-1]
    reason = Alteration(
        f"It keeps less than it might, since {last.attempt} stopped: {last.message.rstrip('.')}.",
        last.file,
        last.line,
    )
    return structs.replace(report, changes=(*report.changes, reason))


@dataclass(frozen=True, slots=True)
class _Saver:
    terms: Terms
    calls: Sequence[ModelCall]
    player: Player
    home: SourceLine | None = None

    def first_verified(self, attempts: Iterable[_Attempt]) -> SaveReport:
        findings: list[SaveFinding] = []
        for number, attempt in enumerate(attempts):
            file = self.terms.folder / f"model-{number}{'.pt2' if self.terms.route == 'export' else '.pt'}"
            try:
                report = self._verified(attempt.make(file), attempt.expectations())
                return _with_reason(report, attempt, findings)
            except Blocked as blocked:
                findings += blocked.findings(attempt.what, self.home)
            for each in self.terms.folder.glob(f"{file.stem}*"):
                each.unlink()
        return SaveReport(False, findings=tuple(dict.fromkeys(findings)))

    def _verified(self, draft: DraftFile, expectations: Expectations) -> SaveReport:
        final, refused = draft, set[tuple[int, int]]()
        if self.terms.criteria:
            if (target := self.terms.criteria.target) and target.calls:
                expectations = expectations.with_given_dtypes()
            final, lacks_guards = for_runtime.fitted(draft, self.terms, self.calls)
            # Outside its limits, a file with no guards promises nothing.
            refused = verify(draft, expectations, self.player).refused if lacks_guards else refused
        found = verify(final, expectations, self.player, refused)
        limits = tuple(dict.fromkeys([*final.limits, *found.limits]))
        return SaveReport(True, str(final.file), final.route, final.changes, limits, verified=found.count)
