"""Inspect saved models, each in a process of its own, without reading a weight or running their code."""

import operator
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import torch
from msgspec.structs import replace

from scriptref.errors import InputError
from scriptref.isolation.host import Progress
from scriptref.isolation.jobs import Lost
from scriptref.isolation.workers import Workers
from scriptref.models.archive import limits
from scriptref.models.archive.contents import Archive
from scriptref.models.golden import HubModel
from scriptref.models.inspection import (
    UNRESOLVED_CALLS,
    Extensions,
    Inspection,
    SideCode,
    Site,
    Use,
)
from scriptref.models.inspector import calls
from scriptref.models.inspector.operators import MAX_SITES, list_program
from scriptref.models.inspector.program import Program
from scriptref.models.inspector.reference_models import import_transformers, traced_archive
from scriptref.models.releases import signatures_elsewhere
from scriptref.models.request import Request
from scriptref.probe import compat, users_code
from scriptref.script.errors import parse_error
from scriptref.script.matching import SavedCall

# Right for most custom operators. A model that needs the guess is refused, but its other findings are exact.
_GUESSED_SIGNATURE = "(...) -> Tensor"
_MAX_MESSAGE = 300
MAX_TRACING_SECONDS = 3600

_Outcome = Inspection | InputError | tuple[SavedCall, ...] | None


def inspect_models(request: Request, progress: Progress) -> list[Inspection | InputError]:
    tracing = any(isinstance(model, HubModel) for model in request.models)
    timeout = MAX_TRACING_SECONDS if tracing else limits.MAX_SECONDS
    with Workers(partial(_prepare, request.extensions, tracing), timeout, progress) as workers:
        pending = [
            workers.map(operator.call, _steps(model, request), per_worker=2) for model in request.models
        ]
        return [_result(*each.results()) for each in pending]


def _prepare(extensions: Extensions, tracing: bool) -> None:
    users_code.load(
        extensions.python_path, extensions.libraries, extensions.imports, extensions.seconds_to_load
    )
    if tracing:
        import_transformers()


def _steps(model: Archive | HubModel, request: Request) -> list[Callable[[None], _Outcome]]:
    if isinstance(model, HubModel):
        return [partial(_attempt, partial(_inspect_traced, model))]
    job = Job(model, request.allowed)
    # Advice is a step of its own, so that a crash in it costs the advice and not the verdict.
    steps = [job.inspect_within_limits, *([job.traced_calls] if request.advise else [])]
    return [partial(_attempt, step) for step in steps]


def _inspect_traced(model: HubModel) -> Inspection:
    return Job(traced_archive(model)).inspect()


def _attempt(step: Callable[[], _Outcome], _: None) -> _Outcome:
    try:
        return step()
    except InputError as error:
        return InputError(str(error))
    except (RuntimeError, MemoryError) as error:
        return Inspection(failure=f"torch failed on it ({_reason(f'{type(error).__name__}: {error}')})")


def _result(result: _Outcome | Lost, traced_calls: _Outcome | Lost = None) -> Inspection | InputError:
    if isinstance(result, Lost):
        verb = "crashed" if result.cause in ("crashed", "killed") else "failed"
        return Inspection(failure=f"torch {verb} on it ({_reason(result.message)})")
    if isinstance(result, Inspection) and isinstance(traced_calls, tuple):
        return replace(result, traced_calls=traced_calls)
    assert isinstance(result, Inspection | InputError)
    return result


@dataclass(slots=True)
class Job:
    """One model. Inspecting it may register operators, so its process is not used for another."""

    archive: Archive
    allowed: frozenset[str] | None = None
    program: Program | None = None

    def inspect_within_limits(self) -> Inspection:
        # Inlining folds constants, so a short model can ask for a huge string. Some systems lack the limit.
        if sys.platform != "win32":
            import resource

            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_MEMORY_BYTES, limits.MAX_MEMORY_BYTES))
        return self.inspect()

    def inspect(self) -> Inspection:
        failure = self._compile()
        return self._inspect_with_borrowing(failure) if failure else self._survey(())

    def traced_calls(self) -> tuple[SavedCall, ...] | None:
        return calls.traced_calls(self.program) if self.program else None

    def _compile(self) -> str | None:
        try:
            self.program = Program(self.archive)
        except Exception as error:  # C++ errors arrive as many types.
            return f"torch {torch.__version__} can't compile it: {_reason(str(error))}"
        return None

    def _survey(self, unregistered: tuple[str, ...]) -> Inspection:
        program, self.program = self.program, None
        assert program
        notable = UNRESOLVED_CALLS.union(unregistered)
        found = list_program(
            program, lambda name: name in notable or (self.allowed is not None and name not in self.allowed)
        )
        # Only now is the program known to be within the limits, and so safe for `traced_calls` to inline.
        self.program = program
        return replace(found, uses=calls.typed_uses(program))

    def _inspect_with_borrowing(self, failure: str) -> Inspection:
        """Compile again with the overloads of other releases, and a guess for each operator that none has."""
        uses = tuple(calls.untyped_uses(self.archive, calls.all_written(self.archive)))
        operators = sorted({use.call.operator for use in uses})
        unregistered = tuple(name for name in operators if not compat.is_registered(name))
        others = {
            name: signatures_elsewhere(name, None if name in unregistered else torch.__version__)
            for name in operators
        }
        unknown = tuple(name for name in unregistered if not others[name])
        others |= dict.fromkeys(unknown, (_GUESSED_SIGNATURE,))
        lent = [compat.borrow_overload(name, signature) for name in operators for signature in others[name]]
        remaining = self._compile() if any(lent) else failure
        if remaining is None:
            found = replace(self._survey(unregistered), borrowed=True)
        else:
            # An error that follows from a wrong guess would only mislead.
            guessed = unknown and "Unknown type name" not in remaining
            found = _as_written(self.archive, uses, failure if guessed else remaining)
        return replace(found, unregistered=unregistered, unknown=unknown)


def _as_written(archive: Archive, uses: tuple[Use, ...], failure: str) -> Inspection:
    """What the text of the code says, when it doesn't compile."""
    sites: dict[str, list[Site]] = defaultdict(list)
    by_function: dict[str, set[str]] = defaultdict(set)
    for use in uses:
        sites[use.call.operator].append(use.site)
        by_function[archive.function_at(use.site.position)].add(use.call.operator)
    hooks = (
        SideCode(
            "state_hook", hook.name, archive.modules.get(hook.owner), tuple(sorted(by_function[hook.name]))
        )
        for hook in archive.state_hooks()
    )
    return Inspection(
        ops=tuple(sorted(sites)),
        side_code=tuple(hooks),
        sites={name: tuple(found[:MAX_SITES]) for name, found in sites.items()},
        uses=tuple({use.call: use for use in reversed(uses)}.values()),
        failure=failure,
    )


def _reason(message: str) -> str:
    """torch's reason, without the overloads, suggestions and source that follow it."""
    return parse_error(message).message[:_MAX_MESSAGE].rstrip(".")
