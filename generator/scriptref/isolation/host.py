"""Call a function in a fresh interpreter, the host.

Everything that needs torch runs there. The caller never imports torch, survives its crashes, and can't
change the operator registry by what it happens to have imported.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import IO, Any, Generic, TypeVar

from scriptref.errors import InputError, InternalError
from scriptref.files import scratch_folder
from scriptref.isolation.messages import Advanced, Failed, Finished, Message, Started
from scriptref.isolation.processes import POLL_SECONDS, Deadline, describe_exit, kill_descendants

A = TypeVar("A")
R = TypeVar("R")

Progress = Callable[[int, int], None]
"""Told how many steps are done, and how many there are."""

_ENVIRONMENT = {
    "PYTORCH_JIT": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONWARNINGS": "ignore",
    "TORCH_SHOW_CPP_STACKTRACES": "0",
    # Thread pools don't survive a fork, and the workers already fill the cores.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


@dataclass(frozen=True, slots=True)
class Later(Generic[A]):
    """A request that is made while the host imports torch."""

    make: Callable[[], A]


def no_progress(done: int, total: int) -> None:
    """The `Progress` of a caller that shows none."""


def call(
    job: Callable[[A, Progress], R],
    request: A | Later[A],
    progress: Progress = no_progress,
    meanwhile: Callable[[], object] | None = None,
    on_step: Callable[[str], object] | None = None,
) -> R:
    """The result of `job(request, progress)` in a new host. All three are pickled.

    The caller imports `job`, so a job imports what needs torch in its own body. `meanwhile` is called here
    while the host imports torch, which leaves the other cores idle. `on_step` is told the name of each step.
    """
    with (
        scratch_folder() as scratch,
        (scratch / "log").open("w+b") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "scriptref.isolation", str(scratch), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            # Whatever a killed host or worker leaves behind goes with the scratch folder.
            env=os.environ | _ENVIRONMENT | {"TMPDIR": str(scratch)},
            bufsize=0,
        ) as host,
    ):
        assert host.stdin and host.stdout
        try:
            messages: SimpleQueue[Message | None] = SimpleQueue()
            task = pickle.dumps((job, request.make() if isinstance(request, Later) else request))
            threading.Thread(
                target=_talk, args=(pickle.dumps(task), host.stdin, host.stdout, messages), daemon=True
            ).start()
            if meanwhile:
                meanwhile()
            result: R = _await_result(host, messages, progress, on_step)
            return result
        except _Ended as ended:
            host.stdin.close()
            ending = describe_exit(host.wait())
            log.seek(0)
            last = "".join(f": {line}" for line in log.read().decode(errors="replace").splitlines()[-1:])
            raise InputError(f"the process that runs torch {ending}{ended}{last}") from None
        finally:
            if host.poll() is None:
                kill_descendants(host.pid)
            host.kill()


class _Ended(Exception):
    """The host ended with no result. The message says during which step."""


def _talk(
    task: bytes, to_host: IO[bytes], from_host: IO[bytes], messages: SimpleQueue[Message | None]
) -> None:
    """The host's input stays open: its end tells the host that the caller has gone."""
    try:
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            with os.fdopen(to_host.fileno(), "wb", closefd=False) as writer:
                writer.write(task)
            with os.fdopen(os.dup(from_host.fileno()), "rb") as reader:
                while True:
                    messages.put(pickle.load(reader))
    except Exception:
        messages.put(Failed(InternalError(traceback.format_exc())))
    finally:
        messages.put(None)


def _await_result(
    host: subprocess.Popen[bytes],
    messages: SimpleQueue[Message | None],
    progress: Progress,
    on_step: Callable[[str], object] | None,
) -> Any:
    step, deadline = Started(), Deadline(None)
    while True:
        try:
            message = messages.get(timeout=POLL_SECONDS)
        except Empty:
            if deadline.passed():
                raise InputError(f"{step.what} didn't finish within {step.seconds:g} seconds") from None
            if host.poll() is None:
                continue
            # A process that the host forked can keep the pipe open after it.
            message = None
        match message:
            case Advanced(done, total):
                progress(done, total)
            case Started():
                step, deadline = message, Deadline(message.seconds)
                if on_step and message.what:
                    on_step(message.what)
            case Failed(error):
                raise error
            case Finished(result):
                return result
            case None:
                raise _Ended(f" while {step.what}" if step.what else "")
