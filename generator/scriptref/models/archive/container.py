"""The zip file around a model, read within the limits."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scriptref.errors import InputError
from scriptref.models.archive import limits
from scriptref.models.archive.other_formats import HEAD_BYTES, kind_by_head, kind_by_records

# What `zipfile` raises on damage. RuntimeError is for encryption, and OSError for a seek before the start.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError, OverflowError)


@dataclass(frozen=True, slots=True)
class Container:
    """`records` are named as torch names them, without the top folder."""

    file: zipfile.ZipFile
    records: dict[str, zipfile.ZipInfo]

    def read(self, name: str, limit: int) -> bytes:
        if name not in self.records:
            raise InputError(f"is damaged: it has no {name}")
        record = self.records[name]
        limits.enforce(record.file_size, limit, f"bytes in {name}")
        if record.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"is damaged: {name} is compressed in a way that torch can't read")
        try:
            # Asking for a size bounds what is inflated, whatever the record really holds.
            with self.file.open(record) as stream:
                return stream.read(record.file_size + 1)
        except _DAMAGE as error:
            raise InputError(f"is damaged: {name} can't be read: {error}") from error


class _File(io.BufferedReader):
    """`zipfile` reads the directory in one piece, and then parses all of it before it can be counted."""

    opening = True

    def read(self, size: int | None = -1) -> bytes:
        if self.opening:
            limits.enforce(size or 0, limits.MAX_DIRECTORY_BYTES, "bytes in its list of records")
        return super().read(size)


def read_head(path: Path) -> bytes:
    """The first bytes of a file that a user named."""
    try:
        if path.is_dir():
            raise InputError("is a folder; name the saved model in it, or trace it with scriptref ops")
        if path.exists() and not path.is_file():
            raise InputError("is a pipe or a device, not a file")
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}") from error


@contextmanager
def open_container(path: Path) -> Iterator[Container]:
    """Open a saved model. Errors say what is wrong with it, and leave naming it to the caller."""
    if kind := kind_by_head(read_head(path)):
        raise InputError(f"is {kind}")
    with _File(io.FileIO(path)) as stream:
        try:
            file = zipfile.ZipFile(stream)
        except _DAMAGE as error:
            raise InputError(
                "is truncated or damaged: it starts as a zip archive, but its list of records can't be read"
            ) from error
        stream.opening = False
        yield Container(file, _records(file.infolist()))


def _records(entries: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    limits.enforce(len(entries), limits.MAX_RECORDS, "records")
    names = [entry.orig_filename for entry in entries]
    if kind := kind_by_records({name.partition("/")[2] or name for name in names}):
        raise InputError(f"is {kind}")
    limits.enforce(
        max(len(name.encode()) for name in names), limits.MAX_RECORD_NAME, "bytes in a record's name"
    )
    folder = names[0].partition("/")[0] + "/"
    seen = set()
    for name in names:
        # torch's look-up ignores case, so it could read another record than the one that was checked.
        if name.lower() in seen:
            raise InputError(f"is damaged: it has two records named {name}")
        if not name.startswith(folder) or "\0" in name:
            raise InputError(f"is damaged: the record {name} is not in the folder {folder} with the others")
        seen.add(name.lower())
    return {name.removeprefix(folder): entry for name, entry in zip(names, entries, strict=True)}
