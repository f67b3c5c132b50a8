"""Keep a call that we made up from changing files, starting programs and opening connections.

Python's audit hooks see what Python code does. They don't see what a library's C code does by itself.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_DEEDS = {
    "changes a file": (
        *("os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.truncate", "os.link", "os.symlink"),
        *("os.chmod", "os.chown", "os.utime", "shutil.rmtree", "sqlite3.connect"),
    ),
    "starts a program": (
        *("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"),
        "os.startfile",
    ),
    "opens a connection": ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo"),
}
_EVENTS = {event: deed for deed, events in _DEEDS.items() for event in events}
_depth: list[None] = []


class Confined(BaseException):
    """The code tried what it may not. It is no `Exception`, so that the code's own handlers let it pass."""


@contextmanager
def confined() -> Iterator[None]:
    """Raise `Confined` in place of each such deed in the block."""
    _add_hook()
    # `torch.save` writes from C++.
    native = sys.modules["torch._C"]
    writer, native.__dict__["PyTorchFileWriter"] = native.PyTorchFileWriter, _refuse_writer
    _depth.append(None)
    try:
        yield
    finally:
        _depth.pop()
        native.__dict__["PyTorchFileWriter"] = writer


@cache
def _add_hook() -> None:
    """A hook can't be taken out again."""
    sys.addaudithook(_look)


def _look(event: str, arguments: tuple[Any, ...]) -> None:
    if _depth and (deed := _EVENTS.get("os.truncate" if _is_write(event, arguments) else event)):
        raise Confined(f"it {deed}")


def _is_write(event: str, arguments: tuple[Any, ...]) -> bool:
    return event == "open" and bool(arguments[2] & _WRITING) and arguments[0] != os.devnull


def _refuse_writer(*_: object) -> None:
    raise Confined("it changes a file")
