"""Reading users' files and writing ours, with failures turned into `InputError`."""

import codecs
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from scriptref.errors import InputError

MAX_TEXT_BYTES = 256 * 2**20
DISK_FULL = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: is larger than the limit of {limit // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: can't be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        is_wide = error.object.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        cause = "is UTF-16, as PowerShell's `>` writes" if is_wide else f"byte {error.start} is not UTF-8"
        raise InputError(f"{path}: {cause}; save the file as UTF-8 text") from error


def write_file(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that no reader sees half of it. An equal file is left alone."""
    try:
        require_no_loop(path)
        if path.exists() and not path.is_file():
            # A device or a pipe is written to, never replaced.
            path.write_bytes(data)
        elif not path.exists() or path.read_bytes() != data:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise InputError(f"{path}: can't be written: {error.strerror}") from error


def require_no_loop(path: Path) -> None:
    """Raise `OSError` for links that lead in a circle, which `Path.exists` takes for an absent file."""
    with suppress(FileNotFoundError):
        path.stat()


def _replace(path: Path, data: bytes) -> None:
    scratch = path.parent / f".{path.name}.{os.getpid()}.tmp"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        scratch.write_bytes(data)
        with suppress(FileNotFoundError):
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, removed afterwards. A full disk in the block is reported as this folder's."""
    try:
        with tempfile.TemporaryDirectory(prefix="scriptref-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        if tempfile.tempdir and error.errno not in DISK_FULL:
            raise
        where = tempfile.tempdir or "TMPDIR"
        raise InputError(f"{where}: the temporary folder can't be written: {error.strerror}") from error


@contextmanager
def lock(path: Path) -> Iterator[None]:
    """Wait for whoever holds the lock file `path`, hold it, and remove it. A killed holder releases it."""
    from filelock import FileLock

    while True:
        with FileLock(path) as held:
            # The holder before us may have removed the file that we waited on.
            if path.exists() and held.is_locked:
                try:
                    yield
                finally:
                    with suppress(OSError):
                        path.unlink()
                return


def cache_folder() -> Path:
    return user_cache_path("scriptref")
