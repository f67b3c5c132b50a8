"""Stopping quietly on Ctrl-C, SIGTERM or a closed terminal, with everything cleared up."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_AGAIN_SECONDS = 0.05
_STOPPING = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Signalled(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Raise `Signalled` in the block on any of those signals, unless whoever started us has it ignored."""
    parent, usual_hook = os.getpid(), sys.unraisablehook

    def stop(number: int, frame: FrameType | None) -> None:
        if os.getpid() != parent:
            # A process that Sphinx forked has nothing of its own to clear up.
            os._exit(128 + number)
        if not isinstance(sys.exception(), Signalled):
            raise Signalled(number)

    def hook(unraisable: "sys.UnraisableHookArgs") -> None:
        # Python drops an exception that lands in a finaliser or in a handler of a fork.
        if isinstance(unraisable.exc_value, Signalled):
            threading.Timer(_AGAIN_SECONDS, signal.raise_signal, [unraisable.exc_value.number]).start()
        else:
            usual_hook(unraisable)

    numbers = _STOPPING if threading.current_thread() is threading.main_thread() else []
    usual = {each: signal.signal(each, stop) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}
    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in usual.items():
            signal.signal(number, handler)
