"""Timing and ending other processes, on any operating system."""

import signal
import time
from contextlib import suppress

POLL_SECONDS = 0.1


class Deadline:
    """Counts only the time in which it is asked, so that a suspended or sleeping machine misses none."""

    def __init__(self, seconds: float | None) -> None:
        self._left, self._asked = seconds, time.monotonic()

    def passed(self) -> bool:
        if self._left is None:
            return False
        now = time.monotonic()
        self._left -= min(now - self._asked, 3 * POLL_SECONDS)
        self._asked = now
        return self._left < 0


def describe_exit(code: int) -> str:
    """How a process ended, as the rest of a sentence about it."""
    return f"was killed by {signal_name(-code)}" if code < 0 else f"exited with status {code}"


def signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def kill_descendants(pid: int) -> None:
    import psutil  # A command that starts no process needn't wait for it.

    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
