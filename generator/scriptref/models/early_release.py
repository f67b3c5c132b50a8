"""torch 1.13, which many hosts still run. scriptref doesn't run on it, so only what it loads was measured."""

from functools import cache
from pathlib import Path

import msgspec

RELEASE = "1.13"
FILE = Path(__file__).with_suffix(".json")


class Differences(msgspec.Struct, frozen=True):
    """How its schemas and storage types differ from those of the oldest release in the history."""

    torch_version: str
    lacks: frozenset[str]
    adds: tuple[str, ...]


@cache
def differences() -> Differences:
    return msgspec.json.decode(FILE.read_bytes(), type=Differences)


@cache
def own_schemas(operator: str) -> tuple[str, ...]:
    return tuple(text for text in differences().adds if text.startswith((f"{operator}(", f"{operator}.")))
