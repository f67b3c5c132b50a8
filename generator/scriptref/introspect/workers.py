"""Run tasks in worker processes, so that a crash or a hang costs one task."""

import io
import multiprocessing
import os
import pickle
import signal
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from multiprocessing.connection import wait
from typing import IO, Generic, TypeVar

from scriptref.host import Progress, describe_exit, no_progress

K = TypeVar("K")
T = TypeVar("T")

MAX_WORKERS = 4
POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Died:
    """The result of a task that didn't return."""

    message: str
    crashed: bool = False
    """The process ended, rather than running out of time or raising."""
    timed_out: bool = False


class _Worker(Generic[T]):
    """A fork that runs the tasks of a batch that have no result yet.

    It appends each result to a file. A pipe would wake this process thousands of times.
    """

    def __init__(self, tasks: Sequence[Callable[[], T]], results: list[T | Died], timeout: float) -> None:
        self.tasks, self.results, self.timeout = tasks, results, timeout
        self.file, self.offset = tempfile.TemporaryFile(), 0  # noqa: SIM115
        arguments = (tasks[len(results) :], self.file, os.getpid())
        self.process = multiprocessing.get_context("fork").Process(target=_work, args=arguments, daemon=True)
        self.process.start()
        self.deadline = time.monotonic() + timeout

    def poll(self) -> bool:
        """Take the new results. False when no more will come."""
        code = self.process.exitcode
        spoiled = self._read()
        if spoiled or len(self.results) == len(self.tasks):
            return False
        if code is not None:
            ending = "ran on until it was stopped" if code == -signal.SIGVTALRM else describe_exit(code)
            self.results.append(Died(f"the process {ending}", crashed=True))
        elif time.monotonic() > self.deadline:
            self.results.append(Died(f"no answer within {self.timeout:g} seconds", timed_out=True))
        else:
            return True
        return False

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.file.close()

    def _read(self) -> bool:
        number, start, spoiled = self.file.fileno(), self.offset, False
        new = io.BytesIO(os.pread(number, os.fstat(number).st_size - start, start))
        # The last result may be only half written.
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                result, spoiled = pickle.load(new)
                self.results.append(result)
                self.offset, self.deadline = start + new.tell(), time.monotonic() + self.timeout
        return spoiled


_spoiled = False


def retire() -> None:
    """Give the rest of this batch to a new worker, because the running task has spoiled this one."""
    global _spoiled
    _spoiled = True


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """End this worker if the block computes for longer. Unlike a time limit, a busy machine can't trip it."""
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def run_batches(
    batches: Sequence[Sequence[Callable[[], T]]], timeout: float, progress: Progress = no_progress
) -> list[list[T | Died]]:
    """The result of every task, batch by batch. A task has `timeout` seconds.

    Each batch starts in a new fork of this process, so results don't depend on the scheduling.
    """
    results: list[list[T | Died]] = [[] for _ in batches]
    waiting = deque((tasks, done) for tasks, done in zip(batches, results, strict=True) if tasks)
    running: list[_Worker[T]] = []
    total = sum(map(len, batches))
    try:
        while waiting or running:
            while waiting and len(running) < min(os.cpu_count() or 1, MAX_WORKERS):
                running.append(_Worker(*waiting.popleft(), timeout))
            wait([worker.process.sentinel for worker in running], POLL_SECONDS)
            for worker in [worker for worker in running if not worker.poll()]:
                running.remove(worker)
                worker.stop()
                if len(worker.results) < len(worker.tasks):
                    waiting.appendleft((worker.tasks, worker.results))
            progress(sum(map(len, results)), total)
    finally:
        for worker in running:
            worker.stop()
    return results


def run_keyed(
    groups: Iterable[tuple[Mapping[K, Callable[[], T]], int]],
    timeout: float,
    progress: Progress = no_progress,
) -> dict[K, T | Died]:
    """The result of every task by its key. A group is some tasks and how many of them make a batch."""
    batches: list[dict[K, Callable[[], T]]] = []
    for tasks, size in groups:
        items = list(tasks.items())
        batches += [dict(items[start : start + size]) for start in range(0, len(items), size)]
    results = run_batches([list(batch.values()) for batch in batches], timeout, progress)
    return dict(zip(chain(*batches), chain(*results), strict=True))


def _work(tasks: Sequence[Callable[[], object]], file: IO[bytes], parent: int) -> None:
    for task in tasks:
        try:
            result = task()
        except Exception as error:
            result = Died(f"{type(error).__name__}: {error}")
            retire()
        file.write(pickle.dumps((result, _spoiled)))
        file.flush()
        if _spoiled or os.getppid() != parent:
            return
