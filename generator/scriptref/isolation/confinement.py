"""Keep a call that we made up from changing files, starting programs and opening connections.

Python's audit hooks see what Python code does. They don't see what a library's C code does by itself.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_PATHS: dict[str, tuple[tuple[int, int | None], ...]] = {
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "shutil.rmtree": ((0, 1),),
    "os.rename": ((0, 2), (1, 3)),
    "os.link": ((0, 2), (1, 3)),
    "os.symlink": ((1, 2),),
    "os.mkdir": ((0, 2),),
    "os.chmod": ((0, 2),),
    "os.chown": ((0, 3),),
    "os.utime": ((0, 3),),
    **dict.fromkeys(
        ("open", "os.truncate", "os.setxattr", "os.removexattr", "sqlite3.connect"), ((0, None),)
    ),
}
"""For each event that changes files, the places among its arguments of each path and of its folder."""
_ON_THE_ENTRY = ("os.remove", "os.rmdir", "os.rename", "os.symlink", "os.mkdir")
"""These change a folder's entry, and not what a link there leads to."""
_DEEDS = {
    "starts a program": (
        *("subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"),
        "os.startfile",
    ),
    "opens a connection": (
        *("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo"),
        *("socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"),
    ),
}
_EVENTS = {event: deed for deed, events in _DEEDS.items() for event in events}


class Confined(BaseException):
    """The code tried what it may not. It is no `Exception`, so that the code's own handlers let it pass."""


@dataclass(slots=True)
class _Cell:
    scratch: Path | None
    deeds: list[str] = field(default_factory=list)

    def refuse(self, deed: str) -> None:
        self.deeds.append(f"it {deed}")
        raise Confined(self.deeds[-1])

    def check(self, path: Path | None) -> None:
        if not (path and self.scratch and path != self.scratch and path.is_relative_to(self.scratch)):
            self.refuse(f"changes a file{f' ({path.name})' if path else ''}")


_cells: list[_Cell] = []


@contextmanager
def confined(scratch: Path | None = None) -> Iterator[list[str]]:
    """Raise `Confined` in place of each such deed in the block, but let it change what is in `scratch`.

    It gives the list of the deeds, which also has those whose exception the code swallowed.
    """
    _add_hook()
    # torch saves from C++, and `multiprocessing` starts an interpreter without an event.
    native = sys.modules["torch._C"]
    with ExitStack() as stack:
        _guard(stack, native, "PyTorchFileWriter", lambda path, *_: _look_at_saving(path))
        for cls in (native.ScriptModule, native.ScriptFunction):
            _guard(stack, cls, "save", lambda _, path=None, *__: _look_at_saving(path))
        if os.name == "posix":
            _guard(stack, __import__("_posixsubprocess"), "fork_exec", lambda *_: _look("os.fork", ()))
        _cells.append(cell := _Cell(scratch and scratch.resolve()))
        stack.callback(_cells.pop)
        yield cell.deeds


def _guard(stack: ExitStack, owner: Any, name: str, look: Callable[..., None]) -> None:
    original, stored = getattr(owner, name), vars(owner)[name]

    def guarded(*arguments: Any, **keywords: Any) -> Any:
        look(*arguments, *keywords.values())
        return original(*arguments, **keywords)

    setattr(owner, name, guarded)
    stack.callback(setattr, owner, name, stored)


def _look_at_saving(path: object) -> None:
    if isinstance(path, str | os.PathLike):
        _look("os.truncate", (path,))


@cache
def _add_hook() -> None:
    """A hook can't be taken out again."""
    sys.addaudithook(_look)


def _look(event: str, arguments: tuple[Any, ...]) -> None:
    if not _cells:
        return
    if event in _EVENTS:
        _cells[-1].refuse(_EVENTS[event])
    if event in _PATHS and not _is_harmless(event, arguments):
        for path, folder in _PATHS[event]:
            relative_to = None if folder is None else arguments[folder]
            _cells[-1].check(_real(arguments[path], relative_to, follow=event not in _ON_THE_ENTRY))


def _is_harmless(event: str, arguments: tuple[Any, ...]) -> bool:
    path = arguments[0]
    if event == "open":
        # A descriptor was judged when it was opened.
        return not arguments[2] & _WRITING or isinstance(path, int) or os.fsdecode(path) == os.devnull
    if event == "os.mkdir":
        # As in `makedirs(exist_ok=True)`.
        return arguments[2] in (None, -1) and os.path.isdir(path)  # noqa: PTH112
    return event == "sqlite3.connect" and path == ":memory:"


def _real(path: Any, folder: int | None, follow: bool) -> Path | None:
    """None where the system doesn't say what a descriptor stands for."""
    if isinstance(path, int):
        path, folder, follow = ".", path, True
    whole = Path(os.fsdecode(path))
    if folder not in (None, -1) and not whole.is_absolute():
        if not (opened := Path("/proc/self/fd", str(folder))).exists():
            return None
        whole = opened / whole
    if follow or whole.name in ("", ".."):
        return Path(os.path.realpath(whole))
    return Path(os.path.realpath(whole.parent), whole.name)
