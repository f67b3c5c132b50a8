"""Reading users' files and writing ours, with failures turned into `InputError`."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from scriptref.errors import InputError

MAX_TEXT_BYTES = 256 * 2**20


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: is larger than the limit of {limit // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: can't be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8 text") from error


def write_file(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that no reader sees half of it. An equal file is left alone."""
    try:
        if path.exists() and not path.is_file():
            # A device or a pipe is written to, never replaced.
            path.write_bytes(data)
        elif not path.exists() or path.read_bytes() != data:
            _replace(path.resolve(), data)
    except OSError as error:
        raise InputError(f"{path}: can't be written: {error.strerror}") from error


def _replace(path: Path, data: bytes) -> None:
    scratch = path.parent / f".{path.name}.{os.getpid()}.tmp"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        scratch.write_bytes(data)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def cache_folder() -> Path:
    return user_cache_path("scriptref")
