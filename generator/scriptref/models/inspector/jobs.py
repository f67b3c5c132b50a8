"""Inspect saved models, each in a process of its own, without reading a weight or running their code."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from scriptref.errors import InputError
from scriptref.isolation.host import Progress
from scriptref.isolation.jobs import Lost
from scriptref.isolation.workers import Workers
from scriptref.models.archive import limits
from scriptref.models.archive.contents import Archive
from scriptref.models.describing import describe
from scriptref.models.golden import HubModel
from scriptref.models.inspection import Extensions, Inspection, Question
from scriptref.models.inspector import calls
from scriptref.models.inspector.compiling import inspect_archive, reason
from scriptref.models.inspector.program import Program
from scriptref.models.inspector.reference_models import import_transformers, traced_archive
from scriptref.models.origins import Origins
from scriptref.models.request import InspectionRequest
from scriptref.probe import users_code

MAX_TRACING_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class _Inspect:
    model: Archive | HubModel
    question: Question


@dataclass(frozen=True, slots=True)
class _Advise:
    """A step of its own, so that a crash in it costs the advice and not the verdict."""


@dataclass(slots=True)
class _CarriedOver:
    """What one step leaves for the next. Inspecting may register operators, so a worker takes one model."""

    program: Program | None = None


def inspect_models(request: InspectionRequest, progress: Progress) -> list[Inspection | InputError]:
    tracing = any(isinstance(model, HubModel) for model in request.models)
    timeout = MAX_TRACING_SECONDS if tracing else limits.MAX_SECONDS
    question = request.question
    advice: list[_Inspect | _Advise] = [_Advise()] if question.advise else []
    with Workers(partial(_prepare, request.extensions, tracing), timeout, progress) as workers:
        pending = [
            workers.map(_take, [_Inspect(model, question), *advice], per_worker=2) for model in request.models
        ]
        return [_combined(*each.results()) for each in pending]


def _prepare(extensions: Extensions, tracing: bool) -> _CarriedOver:
    users_code.load(
        extensions.python_path, extensions.libraries, extensions.imports, extensions.seconds_to_load
    )
    if tracing:
        import_transformers()
    return _CarriedOver()


def _take(step: _Inspect | _Advise, carried: _CarriedOver) -> Inspection | InputError:
    try:
        if isinstance(step, _Advise):
            return Inspection(traced_calls=calls.traced_calls(carried.program) if carried.program else None)
        if isinstance(step.model, HubModel):
            with traced_archive(step.model, step.question.calls) as archive, Origins(archive) as origins:
                inspection = inspect_archive(archive, step.question)[0]
                return replace(inspection, described=describe(origins, inspection))
        _limit_memory()
        inspection, carried.program = inspect_archive(step.model, step.question)
        return inspection
    except InputError as error:
        return InputError(str(error))
    except (RuntimeError, MemoryError) as error:
        return Inspection(failure=f"torch failed on it ({reason(f'{type(error).__name__}: {error}')})")


def _limit_memory() -> None:
    """Inlining folds constants, so a short model can ask for a huge string. Some systems lack the limit."""
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_MEMORY_BYTES, limits.MAX_MEMORY_BYTES))


def _combined(
    result: Inspection | InputError | Lost, advice: Inspection | InputError | Lost | None = None
) -> Inspection | InputError:
    if isinstance(result, Lost):
        verb = "crashed" if result.cause in ("crashed", "killed") else "failed"
        return Inspection(failure=f"torch {verb} on it ({reason(result.message)})")
    if isinstance(result, Inspection) and isinstance(advice, Inspection):
        return replace(result, traced_calls=advice.traced_calls)
    return result
