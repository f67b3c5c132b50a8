"""What a user's code reads while it is probed, so that a cached result lasts only as long as that does."""

import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import all_suffixes
from pathlib import Path
from types import FrameType
from typing import Any, Literal

from msgspec import Struct, field

from scriptref.cache import stamp

ReadKind = Literal["file", "listing", "packages", "variable"]

_UNKNOWABLE = (
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.fork",
    "os.posix_spawn",
    "os.spawn",
    "socket.connect",
    "sqlite3.connect",
)
"""Audit events after which the code may know anything."""

_NOT_INPUTS = ("/proc/", "/sys/")
_EVERY_VARIABLE = "="
"""No variable can have this name. It stands for which ones are set."""


class Dependencies(Struct):
    """The state of each thing when it was first read. `unknowable` names a read that can't be followed."""

    states: dict[ReadKind, dict[str, str]] = field(default_factory=dict)
    unknowable: str = ""

    def add(self, other: "Dependencies") -> None:
        for kind, states in other.states.items():
            self.states[kind] = states | self.states.get(kind, {})
        self.unknowable = self.unknowable or other.unknowable

    def take_variables_from_here(self) -> None:
        """For the caller, which will check them: the host and the user's code set some of their own."""
        self.states["variable"] = {name: _variable(name) for name in self.states.get("variable", ())}

    def unchanged(self) -> bool:
        return not self.unknowable and all(
            _STATES[kind](name) == state
            for kind, states in self.states.items()
            for name, state in states.items()
        )


def _file(path: str) -> str:
    """The stamp of a folder or a device changes whenever it is written to, so only its presence counts."""
    with suppress(OSError, ValueError):
        if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
            return f"at {os.path.realpath(path)}"
    return stamp(Path(path))


def _listing(path: str, endings: str | tuple[str, ...] = "") -> str:
    try:
        names = set(os.listdir(path)) - {"__pycache__"}  # noqa: PTH208
        return _digest(sorted(name for name in names if name.endswith(endings)))
    except (OSError, ValueError):
        return "absent"


def _variable(name: str) -> str:
    return _digest(sorted(os.environ) if name == _EVERY_VARIABLE else os.environ.get(name))


def _digest(value: object) -> str:
    """A variable may hold a password, which mustn't be written to the cache."""
    return hashlib.sha256(repr(value).encode()).hexdigest()


_STATES: dict[ReadKind, Callable[[str], str]] = {
    "file": _file,
    "listing": _listing,
    "packages": lambda folder: _listing(folder, (".dist-info", ".egg-info")),
    "variable": _variable,
}


@dataclass(slots=True)
class _Watcher:
    """`new` is what was read since it was last taken. `ignored` are the starts of paths that don't count."""

    everything: Dependencies
    new: Dependencies
    ignored: tuple[str, ...]

    def note(self, kind: ReadKind, name: object) -> None:
        if not isinstance(name, str | bytes | os.PathLike):
            return
        # Not resolved, so that a link that is pointed elsewhere is a change.
        key = os.fsdecode(name) if kind == "variable" else str(Path(os.fsdecode(name)).absolute())
        seen = self.everything.states.setdefault(kind, {})
        if key not in seen and not key.startswith(self.ignored) and "__pycache__" not in key:
            seen[key] = self.new.states.setdefault(kind, {})[key] = _STATES[kind](key)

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
            for file in (last, f"{last}/__init__.py", *(last + suffix for suffix in all_suffixes())):
                self.note("file", Path(folder, file))

    def find_distributions(self, context: Any = None) -> tuple[()]:
        """Likewise for `importlib.metadata`, so that installing a package or a plug-in counts."""
        for folder in context.path if context else sys.path:
            self.note("packages", folder)
        return ()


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

    # Python has no audit event for these.
    for name in ("stat", "lstat", "access", "readlink"):
        original = getattr(os, name)
        setattr(os, name, noting := _noting(original, "file", lambda *given: given and given[0]))
        # `shutil` asks these sets what a function can do.
        for able in (
            os.supports_fd,
            os.supports_dir_fd,
            os.supports_follow_symlinks,
            os.supports_effective_ids,
        ):
            if original in able:
                able.add(noting)
    environment: Any = type(os.environ)
    environment.__getitem__ = _noting(environment.__getitem__, "variable", lambda _, name: name)
    environment.__iter__ = _noting(environment.__iter__, "variable", lambda _: _EVERY_VARIABLE)


def _noting(
    function: Callable[..., Any], kind: ReadKind, name_of: Callable[..., object]
) -> Callable[..., Any]:
    def noted(*arguments: Any, **keywords: Any) -> Any:
        if _watcher and _is_called_by_user():
            _watcher.note(kind, name_of(*arguments))
        return function(*arguments, **keywords)

    return noted


def _is_called_by_user() -> bool:
    """Whether the nearest caller outside torch and the standard library is not scriptref or an import."""
    frame: FrameType | None = sys._getframe(2)
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(("importlib._bootstrap", "_frozen_importlib", "importlib.metadata")):
            return False
        if (package := module.partition(".")[0]) != "torch" and package not in sys.stdlib_module_names:
            return package != "scriptref"
        frame = frame.f_back
    # A thread that the user's code handed a function of Python's own.
    return True


def note_file(path: str | Path) -> None:
    """For a file that is read where Python can't see it, such as a compiled module."""
    if _watcher:
        _watcher.note("file", path)


def note_listing(folder: str) -> None:
    if _watcher:
        _watcher.note("listing", folder)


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
