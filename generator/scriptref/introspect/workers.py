"""Run tasks in worker processes, so that a crash or a hang costs one task."""

import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Generic, TypeVar

from scriptref.host import Progress, describe_exit, no_progress

K = TypeVar("K")
T = TypeVar("T")

MAX_WORKERS = 4


@dataclass(frozen=True, slots=True)
class Died:
    """The result of a task that didn't return."""

    message: str
    crashed: bool = False
    """The process ended, rather than running out of time or raising."""
    timed_out: bool = False


@dataclass(slots=True)
class _Worker(Generic[T]):
    process: BaseProcess
    tasks: Sequence[Callable[[], T]]
    results: list[T | Died]
    deadline: float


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
    running: dict[Any, _Worker[T]] = {}
    total = sum(map(len, batches))
    try:
        while waiting or running:
            while waiting and len(running) < min(os.cpu_count() or 1, MAX_WORKERS):
                tasks, done = waiting.popleft()
                pipe, process = _start(tasks[len(done) :])
                running[pipe] = _Worker(process, tasks, done, time.monotonic() + timeout)
            ready = wait(list(running), min(w.deadline for w in running.values()) - time.monotonic())
            for pipe, worker in list(running.items()):
                if _collect(pipe, worker, pipe in ready, timeout):
                    continue
                _stop(pipe, running.pop(pipe))
                if len(worker.results) < len(worker.tasks):
                    waiting.appendleft((worker.tasks, worker.results))
                progress(sum(map(len, results)), total)
    finally:
        for pipe, worker in running.items():
            _stop(pipe, worker)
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


def _collect(pipe: Connection, worker: _Worker[T], ready: bool, timeout: float) -> bool:
    """Take the worker's next result, if there is one. False when no more will come."""
    if not ready:
        if time.monotonic() < worker.deadline or pipe.poll():
            return True
        worker.results.append(Died(f"no answer within {timeout:g} seconds", timed_out=True))
        return False
    try:
        result, spoiled = pipe.recv()
    except (EOFError, OSError):
        worker.process.join()
        code = worker.process.exitcode or 0
        ending = "ran on until it was stopped" if code == -signal.SIGVTALRM else describe_exit(code)
        result, spoiled = Died(f"the process {ending}", crashed=True), True
    worker.results.append(result)
    worker.deadline = time.monotonic() + timeout
    return not spoiled and len(worker.results) < len(worker.tasks)


def _start(tasks: Sequence[Callable[[], object]]) -> tuple[Connection, BaseProcess]:
    context = multiprocessing.get_context("fork")
    pipe, worker_end = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(tasks, pipe, worker_end), daemon=True)
    process.start()
    worker_end.close()
    return pipe, process


def _stop(pipe: Connection, worker: _Worker[T]) -> None:
    worker.process.kill()
    worker.process.join()
    pipe.close()


def _work(tasks: Sequence[Callable[[], object]], parent_end: Connection, pipe: Connection) -> None:
    parent_end.close()
    for task in tasks:
        try:
            result = task()
        except Exception as error:
            result = Died(f"{type(error).__name__}: {error}")
            retire()
        pipe.send((result, _spoiled))
        if _spoiled:
            return
