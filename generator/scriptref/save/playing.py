"""Run a file in a process that has neither scriptref nor the user's code."""

import os
import pickle
import re
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import torch

from scriptref.isolation.processes import describe_exit
from scriptref.save.player_main import packed, received
from scriptref.usercode.calls import ModelCall
from scriptref.usercode.outcomes import CallOutcome, frozen

_PROGRAM = Path(__file__).with_name("player_main.py")
_SECONDS_TO_LOAD = 600.0


class Refused(Exception):
    """The file raised. It `is_meant` if that was by a `raise` in its code, as a guard's is."""

    def __init__(self, message: str, is_meant: bool = False) -> None:
        super().__init__(message)
        self.is_meant = is_meant

    @property
    def reason(self) -> str:
        """Without the lines of code that torch shows."""
        text = str(self).strip()
        if "Traceback of TorchScript" not in text:
            return " ".join(text.partition("\n\n")[0].split())
        return re.split(r"^[\w.]*(?:Error|Exception): ", text, flags=re.MULTILINE)[-1].partition("\n")[0]


class Player:
    """It starts at once, so that it imports torch while the model is being converted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process = self._started()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError), self._process:
            self._process.kill()

    def _started(self) -> subprocess.Popen[bytes]:
        # Of all that this process can import, it is given only the folder that has torch.
        path = {
            "PYTHONPATH": str(Path(torch.__file__).parents[1]),
            "OMP_NUM_THREADS": str(torch.get_num_threads()),
        }
        command = [sys.executable, "-P", "-c", _PROGRAM.read_text(encoding="utf-8")]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            cwd=self._folder,
            env=os.environ | path,
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def load(self, file: Path, optimises: bool = True) -> None:
        """Raises `Refused`."""
        self._ask(("load", str(file), file.suffix == ".pt2", optimises), _SECONDS_TO_LOAD)

    def call(self, call: ModelCall, seconds: float) -> CallOutcome:
        try:
            request = (call.method, _plain(call.arguments), _plain(dict(call.keywords)), call.seed)
            result, arguments = self._ask(request, seconds)
        except Refused as error:
            return CallOutcome(error=error)
        return CallOutcome(frozen(result), frozen(arguments))

    def _ask(self, request: object, seconds: float) -> Any:
        if not self.is_running:
            self.__exit__()
            self._process = self._started()
        process = self._process
        assert process.stdin and process.stdout
        (timer := threading.Timer(seconds, process.kill)).start()
        try:
            process.stdin.write(packed(request))
            process.stdin.flush()
            answer, error, is_meant = received(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            ending = describe_exit(process.wait())
            is_late = timer.finished.wait(0.1)
            raise Refused(
                f"no answer within {seconds:.0f} seconds" if is_late else f"its process {ending}"
            ) from None
        finally:
            timer.cancel()
        if error is not None:
            raise Refused(error, is_meant)
        return answer


def _plain(value: Any) -> Any:
    """Of plain classes, as a host would pass it."""
    if isinstance(value, torch.Tensor):
        return (
            value.detach().as_subclass(torch.Tensor)
            if type(value) is not torch.Tensor or not value.is_leaf
            else value
        )
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if type(value).__module__ == "numpy" and not getattr(value, "ndim", 1):
        return value.item()
    if type(value).__module__ not in ("builtins", "torch") or callable(value):
        raise Refused(f"a host can't pass it a {type(value).__name__}")
    return value
