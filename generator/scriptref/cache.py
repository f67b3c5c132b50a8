"""Results kept in the user's cache folder. Losing the cache, or having none, only costs time."""

import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

import msgspec

from scriptref.errors import InputError
from scriptref.files import cache_folder, lock, write_file

KEPT_ENTRIES = 24
_DIGEST_BYTES = hashlib.sha256().digest_size


def key(*parts: object, code: Iterable[str] = ("**/*",)) -> str:
    """A name for a result that depends on `parts`, on Python, and on scriptref's files that match `code`."""
    paths = (path for pattern in code for path in sorted(Path(__file__).parent.glob(pattern)))
    own = [stamp(path) for path in paths if path.suffix not in ("", ".pyc")]
    # Not JSON, since a path needn't be UTF-8.
    encoded = repr(msgspec.to_builtins([parts, own, sys.version], order="deterministic")).encode()
    return hashlib.sha256(encoded).hexdigest()[:32]


def stamp(path: Path) -> str:
    """Something that changes when the file does, even if its time is put back or its link is moved."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return "absent"
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def installation(modules: Iterable[str], search_path: list[str]) -> list[object]:
    """Where the top-level packages of `modules` are, and their stamps. Imports none of them."""
    found: list[object] = []
    for name in sorted({module.partition(".")[0] for module in modules}):
        spec = PathFinder.find_spec(name, search_path) or importlib.util.find_spec(name)
        if spec:
            found += [spec.origin, spec.origin and stamp(Path(spec.origin))]
            found += spec.submodule_search_locations or ()
    return found


@dataclass(frozen=True, slots=True)
class CacheEntry:
    path: Path

    def read(self) -> bytes:
        """What was written, or nothing if that is missing or damaged."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return b""
        with suppress(OSError):
            # The entries that were used last are the ones that are kept.
            self.path.touch()
        data = stored[_DIGEST_BYTES:]
        return data if hashlib.sha256(data).digest() == stored[:_DIGEST_BYTES] else b""

    def write(self, data: bytes) -> None:
        with suppress(InputError, OSError):
            write_file(self.path, hashlib.sha256(data).digest() + data)
            entries = sorted(self.path.parent.glob("*.entry"), key=lambda path: path.stat().st_mtime)
            for old in entries[:-KEPT_ENTRIES]:
                old.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other process that is making this entry. A killed one releases its lock."""
        with ExitStack() as stack:
            with suppress(OSError):
                stack.enter_context(lock(self.path.with_suffix(".lock")))
            yield


def entry(kind: str, name: str) -> CacheEntry:
    return CacheEntry(cache_folder() / kind / f"{name}.entry")
