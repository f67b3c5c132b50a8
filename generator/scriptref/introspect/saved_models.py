"""Inspect saved models, each in a process of its own, without reading a weight or running their code."""

import re
import resource
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import torch
from msgspec.structs import replace

from scriptref.errors import InputError
from scriptref.host import Progress
from scriptref.introspect import compat, saved_calls, users_code
from scriptref.introspect.reference_models import import_transformers, traced_archive
from scriptref.introspect.saved_graphs import Program
from scriptref.introspect.saved_operators import MAX_SITES, survey
from scriptref.introspect.workers import Died, run_batches
from scriptref.validate import limits
from scriptref.validate.archive import Archive
from scriptref.validate.golden import Reference
from scriptref.validate.inspection import UNRESOLVED_CALLS, Call, Inspection, SideCode, Site, Use
from scriptref.validate.models import Request
from scriptref.validate.releases import signatures_elsewhere

# Right for most custom operators. A model that needs the guess is refused, but its other findings are exact.
_GUESSED_SIGNATURE = "(...) -> Tensor"
_MAX_MESSAGE = 300
MAX_TRACING_SECONDS = 3600


def inspect_models(request: Request, progress: Progress) -> list[Inspection | InputError]:
    extensions = request.extensions
    users_code.load(extensions.python_path, extensions.libraries, extensions.imports)
    tracing = any(isinstance(model, Reference) for model in request.models)
    if tracing:
        import_transformers()
    batches = [_tasks(model, request) for model in request.models]
    timeout = MAX_TRACING_SECONDS if tracing else limits.MAX_SECONDS
    return [_result(*results) for results in run_batches(batches, timeout, progress)]


def _tasks(model: Archive | Reference, request: Request) -> list[Callable[[], object]]:
    if isinstance(model, Reference):
        return [partial(_or_error, lambda: Job(traced_archive(model)).inspect())]
    job = Job(model, request.allowed)
    # Advice is a task of its own, so that a crash in it costs the advice and not the verdict.
    return [partial(_or_error, job.inspect_within_limits), *([job.traced_calls] if request.advise else [])]


def _or_error(inspect: Callable[[], Inspection]) -> Inspection | InputError:
    try:
        return inspect()
    except InputError as error:
        return InputError(str(error))


def _result(result: object, traced_calls: object = None) -> Inspection | InputError:
    if isinstance(result, Died):
        return Inspection(
            failure=f"torch {'crashed' if result.crashed else 'failed'} on it ({_reason(result.message)})"
        )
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
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_MEMORY_BYTES, limits.MAX_MEMORY_BYTES))
        return self.inspect()

    def inspect(self) -> Inspection:
        failure = self._compile()
        return self._inspect_with_borrowing(failure) if failure else self._survey(())

    def traced_calls(self) -> tuple[Call, ...] | None:
        return saved_calls.traced_calls(self.program) if self.program else None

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
        found = survey(
            program, lambda name: name in notable or (self.allowed is not None and name not in self.allowed)
        )
        # Only now is the program known to be within the limits, and so safe for `traced_calls` to inline.
        self.program = program
        return replace(found, uses=saved_calls.typed_uses(program))

    def _inspect_with_borrowing(self, failure: str) -> Inspection:
        """Compile again with the overloads of other releases, and a guess for each operator that none has."""
        uses = tuple(saved_calls.untyped_uses(self.archive, saved_calls.all_written(self.archive)))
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
    head = re.split(r"\n  File |The following variants|Here are some|Could not find any", message.strip())[0]
    return " ".join(head.split())[:_MAX_MESSAGE].rstrip(":.")
