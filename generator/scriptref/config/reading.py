"""Strict decoding of TOML into records, with errors that name the file and the place."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from scriptref.errors import InputError
from scriptref.files import read_text

T = TypeVar("T")

DATA = Path(__file__).parent / "data"
MAX_TABLE_BYTES = 8 * 2**20


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_TABLE_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from error


def convert(data: object, record: type[T], path: Path, place: str = "") -> T:
    """`data` as a `record`. `place` is the key of `data` in the file, if it isn't the whole of it."""
    try:
        return msgspec.convert(data, record)
    except msgspec.ValidationError as error:
        cause, _, inner = str(error).partition(" - at ")
        where = (place + re.sub(r"`(key` in `)?\$|`", "", inner)).lstrip(".")
        cause = cause.replace("Object contains unknown field", "unknown key")
        cause = cause.replace("Object missing required field", "missing key")
        if re.fullmatch(r"Expected `str( \| null)?`, got `(float|int)`", cause):
            cause += "; put it in quotes"
        raise InputError(f"{path}: {f'at {where}: ' if where else ''}{cause}") from error
