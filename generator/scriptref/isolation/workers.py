"""Run jobs in worker processes, so that a crash or a hang costs one job."""

import io
import multiprocessing
import os
import pickle
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from scriptref.errors import InputError, InternalError
from scriptref.isolation import dependencies, jobs
from scriptref.isolation.host import Progress, no_progress
from scriptref.isolation.jobs import Answer, Lost
from scriptref.isolation.messages import Started
from scriptref.isolation.processes import POLL_SECONDS, Deadline, describe_exit, kill_descendants, signal_name
from scriptref.isolation.serving import import_torch, tell

A = TypeVar("A")
C = TypeVar("C")
R = TypeVar("R")

MAX_WORKERS = 4
START_METHOD_VARIABLE = "SCRIPTREF_START_METHOD"
_SECONDS_TO_START = 300
_SENT_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")


def start_method() -> str:
    """Forking is far quicker, but on macOS it is unsafe once torch is loaded, and Windows lacks it."""
    method = os.environ.get(START_METHOD_VARIABLE) or ("fork" if sys.platform == "linux" else "spawn")
    if method not in (known := {"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods())):
        raise InputError(f"{START_METHOD_VARIABLE}: {method!r} is not one of {', '.join(sorted(known))}")
    return method


@dataclass(slots=True)
class _Batch:
    """Jobs that share a worker for as long as it lives. `tries` is how often one of them may be started."""

    jobs: list[Callable[[Any], Any]]
    tries: int
    results: list[Any] = field(default_factory=list)
    failures: int = 0

    @property
    def done(self) -> bool:
        return len(self.results) == len(self.jobs)

    def add(self, result: object) -> None:
        self.results.append(result)
        self.failures = 0

    def fail(self, lost: Lost) -> None:
        """The cause may be an earlier job, or the machine, so the job gets a new worker before it is lost."""
        self.failures += 1
        if self.failures == self.tries or lost.cause == "overran":
            self.add(lost)


@dataclass(frozen=True, slots=True)
class Pending(Generic[R]):
    """Jobs that were handed to the workers."""

    _places: list[tuple[_Batch, int]]
    _advance: Callable[[], None]

    def results(self) -> list[R | Lost]:
        """Wait for them. Meanwhile, idle cores take the jobs that were handed over after these."""
        for batch, index in self._places:
            while len(batch.results) <= index:
                self._advance()
        return [batch.results[index] for batch, index in self._places]


@dataclass(slots=True)
class Lane(Generic[C]):
    """Jobs in a row, of which each `per_worker` start in a new worker. Queue all before awaiting any."""

    per_worker: int
    _new_batch: Callable[[], _Batch]
    _advance: Callable[[], None]
    _last: _Batch | None = None

    def map(self, job: Callable[[A, C], R], items: Iterable[A]) -> Pending[R]:
        return Pending([self.append(partial(job, item)) for item in items], self._advance)

    def append(self, job: Callable[[C], object]) -> tuple[_Batch, int]:
        if not self._last or len(self._last.jobs) == self.per_worker:
            self._last = self._new_batch()
        self._last.jobs.append(job)
        return self._last, len(self._last.jobs) - 1


class Workers(Generic[C]):
    """Runs jobs on a `context`, which `prepare` makes here, and again in each worker that isn't forked.

    `prepare`, and each job with its item and its result, must be picklable. A job has `timeout` seconds,
    which start again with each `step` of it.
    """

    def __init__(self, prepare: Callable[[], C], timeout: float, progress: Progress = no_progress) -> None:
        self._method, self._timeout, self._progress = start_method(), timeout, progress
        self.context = prepare()
        self._prepare = (lambda: self.context) if self._method == "fork" else partial(_prepare_anew, prepare)
        self._batches: list[_Batch] = []
        self._waiting: deque[_Batch] = deque()
        self._running: list[_Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._running:
            worker.stop()

    def map(
        self, job: Callable[[A, C], R], items: Iterable[A], per_worker: int, tries: int = 2
    ) -> Pending[R]:
        """Queue `job(item, context)` for each item.

        Each `per_worker` of them start in a new worker, so results don't depend on the scheduling.
        """
        return self.lane(per_worker, tries).map(job, items)

    def lane(self, per_worker: int, tries: int = 2) -> "Lane[C]":
        """For several kinds of job that should share their workers, and so the caches that they warm."""
        return Lane(per_worker, partial(self._new_batch, tries), self._advance)

    def route(self, job: Callable[[A, C], R], items: Iterable[A], lane: Callable[[A], Lane[C]]) -> Pending[R]:
        """Like `map`, with each item in the lane that is chosen for it."""
        return Pending([lane(item).append(partial(job, item)) for item in items], self._advance)

    def _new_batch(self, tries: int) -> _Batch:
        self._batches.append(batch := _Batch([], tries))
        self._waiting.append(batch)
        return batch

    def start(self) -> None:
        """Start on the jobs that are queued, so that the host can do other work before it awaits them."""
        while self._waiting and len(self._running) < min(os.cpu_count() or 1, MAX_WORKERS):
            self._running.append(_Worker(self._waiting.popleft(), self._method, self._prepare, self._timeout))

    def _advance(self) -> None:
        self.start()
        wait([worker.process.sentinel for worker in self._running], POLL_SECONDS)
        for worker in [worker for worker in self._running if not worker.poll()]:
            self._running.remove(worker)
            worker.stop()
            if not worker.batch.done:
                self._waiting.appendleft(worker.batch)
        done = sum(len(batch.results) for batch in self._batches)
        self._progress(done, sum(len(batch.jobs) for batch in self._batches))


def _prepare_anew(prepare: Callable[[], C]) -> C:
    import_torch()
    return prepare()


class _Worker:
    """A process that runs the jobs of a batch that have no result yet.

    It appends each answer to a file. A pipe would wake the host thousands of times.
    """

    def __init__(self, batch: _Batch, method: str, prepare: Callable[[], object], timeout: float) -> None:
        self.batch, self._timeout, self._ready = batch, timeout, False
        try:
            self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            path = Path(self._folder.name, ".answers")
            self._answers, self._unread = path.open("w+b", buffering=0), b""
        except OSError as error:
            raise _unwritable() from error
        processes: Any = multiprocessing.get_context(method)
        self.process = processes.Process(
            target=jobs.work, args=(prepare, batch.jobs[len(batch.results) :], path)
        )
        self.process.start()
        self._step, self._deadline = Started(), Deadline(_SECONDS_TO_START)

    def poll(self) -> bool:
        """Take the new results. False when no more will come."""
        code = self.process.exitcode
        if self._read() or self.batch.done:
            return False
        if code is not None:
            self.batch.fail(_ended(code, self._step))
        elif self._deadline.passed():
            # It may be waiting for a program that it started.
            kill_descendants(self.process.pid)
            what = f"{self._step.what} didn't finish" if self._step.what else "no answer"
            seconds = self._step.seconds or self._timeout
            self.batch.fail(Lost("timed_out", f"{what} within {seconds:g} seconds"))
        else:
            return True
        return False

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.process.close()
        self._answers.close()
        self._folder.cleanup()

    def _read(self) -> bool:
        """Whether the worker has retired."""
        new = io.BytesIO(self._unread + self._answers.read())
        retired, whole = False, 0
        # The last answer may be only half written.
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                answer: Answer | Started = pickle.load(new)
                whole = new.tell()
                if isinstance(answer, Started):
                    self._step, self._deadline = answer, Deadline(answer.seconds or self._timeout)
                    tell(Started(answer.what))
                else:
                    retired = answer.retiring
                    self._take(answer)
        self._unread = new.getvalue()[whole:]
        return retired

    def _take(self, answer: Answer) -> None:
        if isinstance(answer.result, InternalError):
            raise answer.result
        if self._ready:
            self.batch.add(answer.result)
        if answer.read:
            dependencies.add(answer.read)
        self._ready, self._deadline = True, Deadline(self._timeout)


def _ended(code: int, step: Started) -> Lost:
    if code == jobs.UNWRITABLE_STATUS:
        raise _unwritable()
    if code == jobs.OVERRAN_STATUS:
        return Lost("overran", "it ran on until it was stopped")
    killed = code < 0 and signal_name(-code) in _SENT_FROM_OUTSIDE
    during = f" while {step.what}" if step.what else ""
    return Lost("killed" if killed else "crashed", f"the process {describe_exit(code)}{during}")


def _unwritable() -> InputError:
    # The host's own temporary folder is inside the user's.
    folder = Path(tempfile.gettempdir()).parent
    return InputError(f"{folder}: the temporary folder is full, or the size of a file in it is limited")
