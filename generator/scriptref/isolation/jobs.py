"""Inside a worker: running its jobs, and what a job can ask of it."""

import math
import multiprocessing
import os
import pickle
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

from scriptref.errors import InputError, InternalError
from scriptref.isolation import dependencies
from scriptref.isolation.serving import report_to

OVERRAN_STATUS = 113
UNWRITABLE_STATUS = 114
_WATCH_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Lost:
    """In place of the result of a job that gave none.

    `raised`: a user's code or table row raised. `crashed`: the job ended its own process. `overran`: it
    passed its `cpu_limit`. `killed` and `timed_out` may be the machine's doing and not the job's.
    """

    cause: Literal["raised", "crashed", "overran", "killed", "timed_out"]
    message: str


class Answer(NamedTuple):
    """What a worker writes when it is ready, and after each job."""

    result: Any
    read: dependencies.Dependencies | None
    retiring: bool = False


@dataclass(slots=True)
class _State:
    retiring: bool = False
    cpu_deadline: float = math.inf
    # Between two looks at the deadline. Outside a worker nothing looks, and no limit is finer than this.
    watch_pause: float = 0.0


_state = _State()


def retire() -> None:
    """Give the rest of this batch to a new worker, because the running job has spoiled this one."""
    _state.retiring = True


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """End this worker if the block computes for longer. Unlike a time limit, a busy machine can't trip it.

    It ends Python code and scripted calls. C code that keeps the interpreter's lock runs into the timeout.
    """
    _state.cpu_deadline = time.process_time() + seconds
    # Watching closely takes time from every job, so it starts only once a limit calls for it.
    if seconds < _state.watch_pause:
        _start_watching(seconds / 8)
    try:
        yield
    finally:
        _state.cpu_deadline = math.inf


def work(prepare: Callable[[], Any], jobs: Sequence[Callable[[Any], object]], answers: Path) -> NoReturn:
    """Run each job on what `prepare` gives, in the folder of `answers`, since some jobs write files."""
    _start_watching(_WATCH_SECONDS)
    try:
        with answers.open("ab") as file:
            context = prepare()
            report_to(file)
            os.chdir(answers.parent)
            for answer in _answers(jobs, context):
                file.write(pickle.dumps(answer))
                file.flush()
    except OSError:
        os._exit(UNWRITABLE_STATUS)
    # A thread that a user's code started must not keep the worker alive.
    os._exit(0)


def _answers(jobs: Sequence[Callable[[Any], object]], context: object) -> Iterator[Answer]:
    yield Answer(None, None)
    for job in jobs:
        try:
            result = job(context)
        except (Exception, SystemExit) as error:
            retire()
            result = _lost(error) if _is_users(error) else InternalError(traceback.format_exc())
        yield Answer(result, dependencies.take_new(), _state.retiring)
        if _state.retiring:
            return


def _lost(error: BaseException) -> Lost:
    return Lost("raised", str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}")


def _is_users(error: BaseException) -> bool:
    """Whether an error is about a user's input, or passed through code that a user or a table gave."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, InputError) or not all(
        _is_known(frame.f_globals.get("__name__", ""), frame.f_code.co_filename) for frame in frames
    )


def _is_known(module: str, file: str) -> bool:
    package = module.partition(".")[0]
    standard = package in sys.stdlib_module_names and file.startswith(
        (sysconfig.get_path("stdlib"), "<frozen")
    )
    return standard or package in ("scriptref", "torch", "msgspec")


def _start_watching(pause: float) -> None:
    _state.watch_pause = pause
    threading.Thread(target=_watch, args=(pause,), daemon=True).start()


def _watch(pause: float) -> None:
    host = multiprocessing.parent_process()
    assert host
    while host.is_alive():
        host.join(pause)
        if time.process_time() > _state.cpu_deadline:
            os._exit(OVERRAN_STATUS)
    os._exit(1)
