"""Hold a file to what the original does."""

import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from scriptref.isolation.serving import step
from scriptref.save.drafts import Blocked, DraftFile
from scriptref.save.expecting import GIVEN, THOROUGH, Expectations, Expected, patience
from scriptref.save.exported import ONLY_DTYPES
from scriptref.save.playing import Player, Refused
from scriptref.save.runtime.records import Alteration
from scriptref.save.trials import OF_ANOTHER_KIND, OF_ANOTHER_TYPE
from scriptref.script.errors import parse_error
from scriptref.text import counted
from scriptref.usercode.outcomes import CallOutcome, differs

_OF_AN_EXPORTS_GUARDS = ("Guard failed", "Expected input at", "size ", "permute(")
_SECONDS_OF_LOADING = 60.0
"""A file with state is loaded again for each trial, until that has taken so long."""
_SECONDS_TO_WARM_UP = 120.0
"""The executor optimises a large graph during its first calls."""


@dataclass(slots=True)
class Verification:
    """`refused` has the place of each call on which the file raised as it should, and `limits` say why."""

    count: int = 0
    refused: set[tuple[int, int]] = field(default_factory=set)
    limits: list[Alteration] = field(default_factory=list)


class _RoundsOtherwise(Blocked):
    """The file differs by no more than other operators may round."""


def verify(
    draft: DraftFile,
    expectations: Expectations,
    player: Player,
    passing_over: Collection[tuple[int, int]] = (),
) -> Verification:
    """Raises `Blocked` if the file differs.

    torch's executor replaces some operators, such as `addmm`, and that shows in a deep model. The file is
    then held to Python's own rounding with the executor's optimisations off.
    """
    try:
        return _verify(draft, expectations, player, passing_over)
    except _RoundsOtherwise:
        _verify(draft, expectations, player, passing_over, optimises=False)
    found = _verify(replace(draft, rounds_otherwise=True), expectations, player, passing_over)
    found.limits.append(Alteration("It rounds otherwise than Python, once torch's executor optimises it."))
    return found


def _verify(
    draft: DraftFile,
    expectations: Expectations,
    player: Player,
    passing_over: Collection[tuple[int, int]],
    optimises: bool = True,
) -> Verification:
    found, reasons = Verification(), set[str]()
    for number, series in _each_afresh(draft, expectations, player, optimises):
        for place, expected in enumerate(series):
            call = expected.call
            if (number, place) in passing_over or any(
                (call.method, name) in draft.lacks for name in call.keywords
            ):
                break
            with step(f"verifying the file on {expected.what}", None):
                got = player.call(call, patience(expected.seconds) + _SECONDS_TO_WARM_UP * (found.count < 6))
            if isinstance(got.error, Refused) and (limit := _limit(draft, expected, got.error)):
                found.refused.add((number, place))
                # Errors that differ only in their numbers stand for one limit.
                if (reason := re.sub(r"\d+", "", got.error.reason)) not in reasons:
                    found.limits.append(limit)
                reasons.add(reason)
                if not number:
                    message = f"When your calls were repeated, it raised after {counted(place, 'call')}."
                    found.limits.append(Alteration(message))
                break
            if difference := _difference(draft, expected.outcome, got):
                unusual = next(
                    (each.what for each in series[: place + 1] if each.what in OF_ANOTHER_KIND), None
                )
                if unusual in OF_ANOTHER_TYPE and not got.error:
                    message = f"With {unusual}, which torch converts, it differs from Python."
                    found.limits.append(Alteration(f"{message} Nothing guards that."))
                    break
                later = f", after {counted(place, 'other call')}" * (expectations.has_state and place > 0)
                later += f", one of them with {unusual}" * (unusual not in (None, expected.what))
                where = parse_error(str(got.error)).location if got.error else None
                is_known = where and where.file and not where.file.startswith(("code/", "<"))
                is_rounding = not _difference(replace(draft, rounds_otherwise=True), expected.outcome, got)
                raise (_RoundsOtherwise if is_rounding else Blocked)(
                    f"with {expected.what}{later}, {difference}",
                    *((where.file, where.line) if where and is_known else ()),
                )
            found.count += 1
    return found


def _each_afresh(
    draft: DraftFile, expectations: Expectations, player: Player, optimises: bool
) -> Iterator[tuple[int, list[Expected]]]:
    """Each series with its number, once the player has the file in the state that it was saved in."""
    seconds = 0.0
    for number, series in enumerate(expectations.series):
        if number > THOROUGH.least and seconds > _SECONDS_OF_LOADING:
            return
        if not number or expectations.has_state:
            start = time.monotonic()
            try:
                with step("loading the file in a process of its own", None):
                    player.load(draft.file, optimises)
            except Refused as error:
                raise Blocked(f"the file doesn't load in plain torch: {error.reason}") from None
            seconds += (time.monotonic() - start) * bool(number)
        yield number, series


def _limit(draft: DraftFile, expected: Expected, error: Refused) -> Alteration | None:
    """None if it may not raise here."""
    if expected.what == GIVEN:
        return None
    reason = error.reason
    if known := next(
        (limit for words, limit in draft.guards.items() if error.is_meant and reason.endswith(words)),
        None,
    ):
        return known
    if draft.route == "export" and reason.startswith("Tensor dtype mismatch"):
        return next((each for each in draft.limits if each.message == ONLY_DTYPES), Alteration(ONLY_DTYPES))
    if draft.route == "export" and draft.limits and reason.startswith(_OF_AN_EXPORTS_GUARDS):
        return draft.limits[0]
    if expected.what in OF_ANOTHER_KIND:
        return Alteration(f"It raised on a trial with {expected.what}, which Python takes.")
    return Alteration(f"With {expected.what}, it raises: {reason[:200]}") if draft.may_refuse else None


def _difference(draft: DraftFile, expected: CallOutcome, got: CallOutcome) -> str | None:
    if isinstance(got.error, Refused):
        return f"the file raises: {got.error.reason}"
    if mismatch := differs(expected.result, got.result, draft.rounds_otherwise):
        return f"the result {mismatch}"
    for name, value in (expected.arguments or {}).items():
        if draft.changes_containers and isinstance(value, list | dict):
            continue
        if mismatch := differs(value, (got.arguments or {})[name], draft.rounds_otherwise):
            return (
                f"the argument {f'`{name}`' if isinstance(name, str) else f'number {name + 1}'} "
                f"afterwards {mismatch}"
            )
    return None
