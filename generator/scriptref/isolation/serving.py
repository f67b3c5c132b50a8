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
from typing import IO

from scriptref.errors import InputError, InternalError
from scriptref.isolation.messages import Advanced, Failed, Finished, Message, Started
from scriptref.isolation.processes import kill_descendants

_channels: dict[int, IO[bytes]] = {}
"""By process, so that a forked worker doesn't write to its host's."""


@contextmanager
def step(what: str, seconds: float | None) -> Iterator[None]:
    """Have the caller end the host if the block takes longer, and name `what` then or after a crash."""
    _send(Started(what, seconds))
    try:
        yield
    finally:
        _send(Started())


def serve() -> None:
    # Probes print, libraries chatter and some prompt, so the channels move off the standard streams.
    from_caller, _channels[os.getpid()] = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:], scratch, task = pickle.load(from_caller)
    ending = threading.Thread(target=_end_with_caller, args=(from_caller.fileno(), scratch), daemon=True)
    ending.start()
    try:
        import_torch()
        job, request = pickle.loads(task)
        _send(Finished(job(request, lambda done, total: _send(Advanced(done, total)))))
    except InputError as error:
        _send(Failed(InputError(str(error))))
    except InternalError as error:
        _send(Failed(error))
    except Exception:
        _send(Failed(InternalError(traceback.format_exc())))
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


def _send(message: Message) -> None:
    if channel := _channels.get(os.getpid()):
        data = pickle.dumps(message)
        # If the caller has gone, `_end_with_caller` must have the time to clear up.
        with suppress(OSError):
            channel.write(data)
            channel.flush()


def _end_with_caller(descriptor: int, scratch: str) -> None:
    """Clear up after a caller that was killed before it could."""
    os.read(descriptor, 1)
    # The job goes on meanwhile, and would make new folders for the workers that replace the killed ones.
    with suppress(OSError):
        scratch = str(Path(scratch).rename(f"{scratch}-left"))
    kill_descendants(os.getpid())
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
