"""Call a function in a fresh interpreter, the host.

Everything that needs torch runs there. The caller never imports torch, survives its crashes, and can't
change the operator registry by what it happens to have imported.
"""

import gc
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import IO, Any

from scriptref.errors import InputError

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


def no_progress(done: int, total: int) -> None:
    """The `Progress` of a caller that shows none."""


def call(
    function: str,
    request: object,
    progress: Progress = no_progress,
    meanwhile: Callable[[], object] | None = None,
) -> Any:
    """The result of `function(request, progress)` in a new host. `function` is written `module:name`.

    `meanwhile` is called here while the host imports torch, which leaves the other cores idle.
    """
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | _ENVIRONMENT,
        ) as host,
    ):
        assert host.stdin and host.stdout
        try:
            with host.stdin:
                pickle.dump((sys.path, function, pickle.dumps(request)), host.stdin)
            if meanwhile:
                meanwhile()
            return _receive(host.stdout, progress)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            ending = describe_exit(host.wait())
            log.seek(0)
            last = "".join(f": {line}" for line in log.read().decode(errors="replace").splitlines()[-1:])
            raise InputError(f"the process that runs torch {ending}{last}") from None
        finally:
            host.kill()


def describe_exit(code: int) -> str:
    """How a process ended, as the rest of a sentence about it."""
    return f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"


def _receive(stream: IO[bytes], progress: Progress) -> Any:
    while True:
        match pickle.load(stream):
            case ("progress", done, total):
                progress(done, total)
            case ("error", error):
                raise error
            case ("result", result):
                return result


def _serve() -> None:
    # Probes print and libraries chatter, so the channel to the caller moves off standard output.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(*message: object) -> None:
        pickle.dump(message, channel)
        channel.flush()

    sys.path[:], name, request = pickle.load(sys.stdin.buffer)
    # Importing torch makes a million objects and no garbage. Frozen, they are never copied into a worker.
    gc.disable()
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, OSError) as error:
        send("error", InputError(f"a required package can't be imported: {error}"))
        return
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    try:
        send("result", function(pickle.loads(request), lambda done, total: send("progress", done, total)))
    except InputError as error:
        send("error", InputError(str(error)))
    except Exception:
        send("error", RuntimeError(f"scriptref failed in its host process:\n{traceback.format_exc()}"))


if __name__ == "__main__":
    _serve()
