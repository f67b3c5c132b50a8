"""Putting generated files into a folder that may hold other people's.

A manifest in the folder has the digest of each file that scriptref wrote. Only those are replaced or removed.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from scriptref.errors import InputError
from scriptref.files import lock, require_no_loop

MANIFEST = ".scriptref-files.json"
_STAGING = ".scriptref-staging"
_LOCK = ".scriptref-lock"

Manifest = dict[str, list[str]]
"""A file has two digests while it is being replaced, so that a killed build leaves nothing unowned."""


def check_writable(folder: Path) -> None:
    """Fail now, not after the slow part, and without making the folder."""
    with _writing(folder):
        require_no_loop(folder)
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def intact_manifest(folder: Path) -> bytes | None:
    """The folder's manifest, if every file in it is as it was written."""
    manifest = _read_manifest(folder)
    with _writing(folder):
        intact = all([_digest_of(folder / name)] == digests for name, digests in manifest.items())
    # What a killed build left is cleared by publishing again.
    tidy = not any((folder / name).exists() for name in (_STAGING, _LOCK))
    return _encode(manifest) if manifest and intact and tidy else None


def owned_files(folder: Path) -> set[str]:
    """The files in `folder` that scriptref wrote."""
    return set(_read_manifest(folder))


def publish(folder: Path, files: Mapping[str, bytes]) -> bytes:
    """Make `files` the generated files of `folder`, and return the new manifest.

    Whatever can fail is done before the first file is replaced. An unchanged file is left alone.
    """
    new = {name: [_digest(data)] for name, data in files.items()}
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with lock(folder / _LOCK), _staging(folder) as staging:
            old = _read_manifest(folder)
            changed = [name for name in files if [_digest_of(folder / name)] != new[name]]
            for name in changed:
                _check_replaceable(folder / name, owned=name in old)
            staged = {name: _stage(staging / str(i), files[name]) for i, name in enumerate(changed)}
            both = {name: sorted({*old.get(name, ()), *new.get(name, ())}) for name in old | new}
            _write_manifest(folder, both)
            for name, path in staged.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                path.replace(folder / name)
            for name in old.keys() - new.keys():
                _remove(folder, name, old[name])
            _write_manifest(folder, new)
    return _encode(new)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: can't be written: {error.strerror or error}") from error


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A scratch folder on the same file system. Its name is fixed, so that a killed build's is cleared."""
    staging = folder / _STAGING
    staging.mkdir(exist_ok=True)
    try:
        yield staging
    finally:
        shutil.rmtree(staging)


def _stage(path: Path, data: bytes) -> Path:
    path.write_bytes(data)
    return path


def _check_replaceable(path: Path, owned: bool) -> None:
    if path.is_dir() or (os.path.lexists(path) and not owned):
        raise InputError(
            f"{path}: is in the way, and scriptref didn't write it; move it or use another folder"
        )
    check_writable(path.parent)


def _remove(folder: Path, name: str, digests: list[str]) -> None:
    """Remove a file and the folders that this empties, unless someone has made it their own by editing it."""
    path = folder / name
    if path.resolve().is_relative_to(folder.resolve()) and _digest_of(path) in digests:
        with suppress(OSError):
            path.unlink()
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def _read_manifest(folder: Path) -> Manifest:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError):
        return {}


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    if manifest != _read_manifest(folder):
        _stage(folder / _STAGING / MANIFEST, _encode(manifest)).replace(folder / MANIFEST)


def _encode(manifest: Manifest) -> bytes:
    return msgspec.json.encode(manifest, order="sorted")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of(path: Path) -> str | None:
    return _digest(path.read_bytes()) if path.is_file() else None
