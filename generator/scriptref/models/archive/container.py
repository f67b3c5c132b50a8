"""The zip file around a model, read within the limits."""

import io
import mmap
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from scriptref.errors import InputError
from scriptref.models.archive import directory, limits
from scriptref.models.archive.other_formats import HEAD_BYTES, kind_by_head, kind_by_records

# What `zipfile` raises on damage. RuntimeError is for encryption, and OSError for a seek before the start.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError, OverflowError)
_CHUNK_BYTES = limits.MIB
_WINDOW_BYTES = 8 * limits.MIB


@dataclass(frozen=True, slots=True)
class Container:
    """`records` are named as torch names them, without the top folder. It ignores the `strays` outside."""

    file: zipfile.ZipFile
    stream: IO[bytes]
    records: dict[str, zipfile.ZipInfo]
    strays: tuple[str, ...]

    def read(self, name: str, limit: int) -> bytes:
        if name not in self.records:
            raise InputError(f"is damaged: it has no {name}")
        limits.enforce(self.records[name].file_size, limit, f"bytes in {name}")
        return b"".join(self._unpacked(name))

    def chunks(self, name: str) -> Iterator[bytes]:
        limits.enforce(self.records[name].file_size, limits.MAX_UNPACKED_BYTES, f"bytes in {name}")
        return self._unpacked(name)

    def search(self, wanted: Collection[bytes]) -> dict[bytes, str]:
        """Those of `wanted` that some record holds, weights included, each with the first such record."""
        found: dict[bytes, str] = {}
        overlap = max(map(len, wanted)) - 1
        # One pass over the weights looks for the ending that all share.
        first = next(iter(wanted))
        endings = (first[at:] for at in range(len(first) + 1))
        ending = next(it for it in endings if all(each.endswith(it) for each in wanted))
        for name, record in self.records.items():
            windows = self._mapped if record.compress_type == zipfile.ZIP_STORED else self._overlapping
            for window, start in windows(name, overlap):
                # On weights, which are near to random, `rfind` is a third quicker than `find`.
                if window.rfind(ending, start) >= 0:
                    found = {each: name for each in wanted if window.rfind(each, start) >= 0} | found
        return found

    def _mapped(self, name: str, overlap: int) -> Iterator[tuple[mmap.mmap, int]]:
        """Windows on a stored record, each with where the record's bytes start in it.

        Mapping saves copying the weights. Like torch, this computes no checksum of them.
        """
        first = directory.data_offset(self.stream, self.records[name])
        end = first + self.records[name].file_size
        for at in range(first, end, _WINDOW_BYTES):
            start = at % mmap.ALLOCATIONGRANULARITY
            size = start + min(_WINDOW_BYTES + overlap, end - at)
            try:
                window = mmap.mmap(self.stream.fileno(), size, access=mmap.ACCESS_READ, offset=at - start)
            except (OSError, ValueError) as error:
                raise InputError(f"can't be searched: {name} can't be mapped: {error}") from error
            with window:
                yield window, start

    def _overlapping(self, name: str, overlap: int) -> Iterator[tuple[bytes, int]]:
        """The same for a compressed record."""
        window = b""
        for chunk in self._unpacked(name):
            window = window[max(len(window) - overlap, 0) :] + chunk
            yield window, 0

    def _unpacked(self, name: str) -> Iterator[bytes]:
        size = 0
        try:
            with self.file.open(self.records[name]) as stream:
                while chunk := stream.read(_CHUNK_BYTES):
                    size += len(chunk)
                    yield chunk
        except _DAMAGE as error:
            raise InputError(f"is damaged: {name} can't be read: {error}") from error
        if size != self.records[name].file_size:
            raise InputError(f"is damaged: {name} is shorter than its list of records says")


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
        entries = file.infolist()
        records = _records(entries)
        directory.require_sound(stream, entries, records)
        packed = (each.file_size for each in records.values() if each.compress_type != zipfile.ZIP_STORED)
        limits.enforce(sum(packed), limits.MAX_UNPACKED_BYTES, "bytes in compressed records")
        inside = {id(entry) for entry in records.values()}
        yield Container(
            file, stream, records, tuple(it.orig_filename for it in entries if id(it) not in inside)
        )


def _records(entries: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    """The records in the folder of the first one, which is the only folder that torch looks in."""
    limits.enforce(len(entries), limits.MAX_RECORDS, "records")
    names = [entry.orig_filename for entry in entries]
    if kind := kind_by_records({name.partition("/")[2] or name for name in names}):
        raise InputError(f"is {kind}")
    limits.enforce(
        max(len(name.encode()) for name in names), limits.MAX_RECORD_NAME, "bytes in a record's name"
    )
    folder = names[0].partition("/")[0] + "/"
    if not any(name.startswith(folder) and name.endswith(".pkl") for name in names):
        raise InputError(f"is damaged: its first record, {names[0]}, is not in the model's folder")
    records, seen = {}, set()
    for name, entry in zip(names, entries, strict=True):
        # torch's look-up ignores case, so it could read another record than the one that was checked.
        if name.lower() in seen:
            raise InputError(f"is damaged: it has two records named {name}")
        if name.startswith(folder) != name.lower().startswith(folder.lower()) or "\0" in name:
            raise InputError(f"is damaged: the record {name} is not in the folder {folder} with the others")
        seen.add(name.lower())
        if name.startswith(folder):
            records[name.removeprefix(folder)] = entry
    return records
