"""The checks that torch's zip reader, miniz, makes of an archive's list of records and `zipfile` doesn't."""

import io
import struct
import zipfile
from typing import IO, Any, NamedTuple

from scriptref.errors import InputError

_END = struct.Struct("<4s4H2LH")
_LOCATOR = struct.Struct("<4sLQL")
_END_64 = struct.Struct("<4sQ2H2L4Q")
_LOCAL_HEADER = struct.Struct("<4s22x2H")
_ENTRY = struct.Struct("<28x3H12x")
_MAX_COMMENT = 0xFFFF
# Encrypted, patched, strongly encrypted, and with a masked header.
_UNREADABLE_FLAGS = 0x0001 | 0x0020 | 0x0040 | 0x2000
_DOS_FOLDER = 0x10


class _End(NamedTuple):
    """What an end record says of the list. An archive has one, and a second in the 64-bit format."""

    disk: int
    list_disk: int
    entries_on_disk: int
    entries: int
    size: int
    offset: int


def require_sound(
    stream: IO[bytes], entries: list[zipfile.ZipInfo], records: dict[str, zipfile.ZipInfo]
) -> None:
    """Refuse a list that contradicts itself or the file. `records` are the `entries` that torch may read."""
    end, at = _end(stream)
    if end != (0, 0, len(entries), len(entries), at - end.offset, end.offset) or not _fills(stream, end):
        raise InputError("is damaged: the end of the archive contradicts its list of records")
    for entry in entries:
        stored = entry.compress_type == zipfile.ZIP_STORED
        sizes_agree = entry.compress_size == entry.file_size if stored else True
        if entry.volume or not sizes_agree or data_offset(stream, entry) + entry.compress_size > end.offset:
            raise InputError(f"is damaged: its list of records is wrong about {entry.orig_filename}")
    for name, entry in records.items():
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"is damaged: {name} is compressed in a way that torch can't read")
        if entry.flag_bits & _UNREADABLE_FLAGS:
            raise InputError(f"is damaged: {name} is marked as encrypted or patched")
        if entry.external_attr & _DOS_FOLDER and entry.file_size:
            raise InputError(f"is damaged: {name} is marked as a folder")


def data_offset(stream: IO[bytes], entry: zipfile.ZipInfo) -> int:
    """Where a record's bytes start. Its own header must name it as the list does."""
    magic, name_size, extra_size = _unpack(stream, entry.header_offset, _LOCAL_HEADER)
    name = stream.read(name_size).decode("utf-8" if entry.flag_bits & 0x800 else "cp437", "replace")
    if (magic, name) != (b"PK\x03\x04", entry.orig_filename):
        raise InputError(f"is damaged: {entry.orig_filename} is not where its list of records says")
    return int(entry.header_offset + _LOCAL_HEADER.size + name_size + extra_size)


def _end(stream: IO[bytes]) -> tuple[_End, int]:
    """The end record that counts, and its offset."""
    start = stream.seek(max(stream.seek(0, io.SEEK_END) - _END.size - _MAX_COMMENT, 0))
    at = start + stream.read().rfind(b"PK\x05\x06")
    short = _End(*_unpack(stream, at, _END)[1:-1])
    magic, _, long_at, disks = _unpack(stream, max(at - _LOCATOR.size, 0), _LOCATOR)
    if magic != b"PK\x06\x07":
        return short, at
    magic, size, _, _, *fields = _unpack(stream, long_at, _END_64)
    agree = all(a in (b, 0xFFFF, 0xFFFFFFFF) for a, b in zip(short, fields, strict=True))
    if magic != b"PK\x06\x06" or size < _END_64.size - 12 or disks != 1 or not agree:
        raise InputError("is damaged: its two end records disagree")
    return _End(*fields), long_at


def _fills(stream: IO[bytes], end: _End) -> bool:
    """Whether the entries take up just the bytes of the list. `zipfile` lets the last one run over."""
    at = end.offset
    for _ in range(end.entries):
        at += _ENTRY.size + sum(_unpack(stream, at, _ENTRY))
    return at == end.offset + end.size


def _unpack(stream: IO[bytes], offset: int, layout: struct.Struct) -> tuple[Any, ...]:
    try:
        stream.seek(offset)
        return layout.unpack(stream.read(layout.size))
    except (struct.error, OSError, ValueError, OverflowError) as error:
        raise InputError("is damaged: its list of records points outside the file") from error
