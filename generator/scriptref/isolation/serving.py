"""The host's own side: take one job from the caller, run it, and answer."""

import gc
import importlib
import os
import pickle
import shutil
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from scriptref.errors import InputError, InternalError
from scriptref.isolation.messages import Advanced, Failed, Finished, Message, Started
from scriptref.isolation.processes import kill_descendants

_channels: dict[int, IO[bytes]] = {}
"""By process: a host writes to its caller, and a worker to its host."""


@contextmanager
def step(what: str, seconds: float | None) -> Iterator[None]:
    """Have this host or worker ended if the block takes longer, and name `what` then or after a crash."""
    tell(Started(what, seconds))
    try:
        yield
    finally:
        tell(Started())


def report_to(channel: IO[bytes]) -> None:
    """Where this process tells of its steps."""
    _channels[os.getpid()] = channel


def serve(scratch: str, search_path: list[str]) -> None:
    # Probes print, libraries chatter and some prompt, so the channels move off the standard streams.
    from_caller = os.fdopen(os.dup(0), "rb")
    report_to(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:] = search_path
    task: SimpleQueue[bytes] = SimpleQueue()
    ending = threading.Thread(target=_follow_caller, args=(from_caller, task, scratch), daemon=True)
    ending.start()
    try:
        import_torch()
        job, request = pickle.loads(task.get())
        tell(Finished(job(request, lambda done, total: tell(Advanced(done, total)))))
    except InputError as error:
        tell(Failed(InputError(str(error))))
    except InternalError as error:
        tell(Failed(error))
    except Exception:
        tell(Failed(InternalError(traceback.format_exc())))
    # The programs that a user's code started can be found, and ended, only while their parent lives.
    ending.join()


def import_torch() -> None:
    # That makes a million objects and no garbage. Frozen, they are never copied into a worker.
    gc.disable()
    try:
        importlib.import_module("torch")
    except (ImportError, OSError) as error:
        raise InputError(f"a required package can't be imported: {error}") from error
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def tell(message: Message) -> None:
    if channel := _channels.get(os.getpid()):
        data = pickle.dumps(message)
        # If the caller has gone, `_follow_caller` must have the time to clear up.
        with suppress(OSError):
            channel.write(data)
            channel.flush()


def _follow_caller(from_caller: IO[bytes], task: SimpleQueue[bytes], scratch: str) -> None:
    """Take the task, and then clear up after a caller that was killed before it could."""
    with suppress(EOFError, pickle.UnpicklingError):
        task.put(pickle.load(from_caller))
        os.read(from_caller.fileno(), 1)
    # The job goes on meanwhile, and would make new folders for the workers that replace the killed ones.
    with suppress(OSError):
        scratch = str(Path(scratch).rename(f"{scratch}-left"))
    kill_descendants(os.getpid())
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
