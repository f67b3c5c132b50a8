"""What a user's code reads while it is probed, so that a cached result lasts only as long as that does."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from scriptref.cache import stamp

Kind = Literal["file", "listing", "variable"]

_UNKNOWABLE = (
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.posix_spawn",
    "socket.connect",
    "sqlite3.connect",
)
"""Audit events after which the code may know anything."""

_NOT_INPUTS = ("/proc/", "/sys/", "/dev/")
_real_stat = os.stat


class Dependencies(Struct):
    """The state of each thing when it was first read. `unknowable` names a read that can't be followed."""

    states: dict[Kind, dict[str, str]] = field(default_factory=dict)
    unknowable: str = ""

    def add(self, other: "Dependencies") -> None:
        for kind, states in other.states.items():
            self.states[kind] = states | self.states.get(kind, {})
        self.unknowable = self.unknowable or other.unknowable

    def unchanged(self) -> bool:
        return not self.unknowable and all(
            _STATES[kind](name) == state
            for kind, states in self.states.items()
            for name, state in states.items()
        )


def _file(path: str) -> str:
    """A folder's own stamp changes whenever anything is saved in it, so only its presence counts."""
    with suppress(OSError, ValueError):
        if stat.S_ISDIR(_real_stat(path).st_mode):
            return "folder"
    return stamp(Path(path))


def _listing(path: str) -> str:
    try:
        return "/".join(sorted(os.listdir(path)))  # noqa: PTH208
    except OSError:
        return "absent"


_STATES: dict[Kind, Callable[[str], str]] = {
    "file": _file,
    "listing": _listing,
    "variable": lambda name: repr(os.environ.get(name)),
}


@dataclass(slots=True)
class _Watcher:
    """`new` is what was read since it was last taken. `ignored` are the starts of paths that don't count."""

    everything: Dependencies
    new: Dependencies
    ignored: tuple[str, ...]
    busy: bool = False

    def note(self, kind: Kind, name: object) -> None:
        if self.busy or not isinstance(name, str | bytes | os.PathLike):
            return
        self.busy = True
        try:
            # Not resolved, so that a link that is pointed elsewhere is a change.
            key = os.fsdecode(name) if kind == "variable" else str(Path(os.fsdecode(name)).absolute())
            seen = self.everything.states.setdefault(kind, {})
            if key not in seen and not key.startswith(self.ignored) and not key.endswith(".pyc"):
                seen[key] = self.new.states.setdefault(kind, {})[key] = _STATES[kind](key)
        finally:
            self.busy = False

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_TRUNC)) or event == "ctypes.dlopen":
            self.note("file", arguments[0])
        elif event == "import":
            # Only a compiled module has its file here.
            self.note("file", arguments[1])
        elif event in ("os.listdir", "os.scandir") and _is_called_by_user():
            self.note("listing", arguments[0] or ".")
        elif event in _UNKNOWABLE and _is_called_by_user():
            self.everything.unknowable = self.new.unknowable = event

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Finds nothing, but notes each place where the module could be, so an absent one counts too."""
        last = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            for file in (last, f"{last}.py", f"{last}/__init__.py"):
                self.note("file", Path(folder, file))


_watcher: _Watcher | None = None


def watch() -> None:
    """From now on, note the files, folders and environment variables that this process reads."""
    global _watcher
    if _watcher:
        return
    # The cache's key stands for the files of torch and of scriptref.
    homes = (Path(str(sys.modules[name].__file__)).parent for name in ("torch", "scriptref"))
    ignored = (*_NOT_INPUTS, tempfile.gettempdir(), *(f"{home}{os.sep}" for home in homes))
    watcher = _watcher = _Watcher(Dependencies(), Dependencies(), ignored)
    sys.addaudithook(watcher.audit)
    sys.meta_path.insert(0, watcher)

    # Python has no audit event for these two.
    def noting(kind: Kind, function: Callable[..., Any], place: int) -> Callable[..., Any]:
        def noted(*arguments: Any, **keywords: Any) -> Any:
            if arguments[place:] and not watcher.busy and _is_called_by_user():
                watcher.note(kind, arguments[place])
            return function(*arguments, **keywords)

        return noted

    os.stat = noting("file", os.stat, 0)
    environment: Any = type(os.environ)
    environment.__getitem__ = noting("variable", environment.__getitem__, 1)


def _is_called_by_user() -> bool:
    """Whether the nearest caller outside the standard library is not torch, scriptref or an import."""
    frame = sys._getframe(2)
    while frame.f_back:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(("importlib._bootstrap", "_frozen_importlib", "importlib.metadata")):
            return False
        if (package := module.partition(".")[0]) not in sys.stdlib_module_names:
            return package not in ("torch", "scriptref")
        frame = frame.f_back
    return False


def note_file(path: str | Path) -> None:
    """For a file that is read where Python can't see it, such as a compiled module."""
    if _watcher:
        _watcher.note("file", path)


def take_new() -> Dependencies | None:
    """In a worker: what was read since the last call, if anything."""
    if not _watcher or not (_watcher.new.states or _watcher.new.unknowable):
        return None
    new, _watcher.new = _watcher.new, Dependencies()
    return new


def add(read: Dependencies) -> None:
    """In the host: take in what a worker read."""
    if _watcher:
        _watcher.everything.add(read)


def everything() -> Dependencies:
    return _watcher.everything if _watcher else Dependencies()
