"""The schemas of well-known libraries of custom operators, which ship as text."""

from functools import cache

from msgspec import Struct

from scriptref.config.reading import DATA, convert, read_toml


class OperatorLibrary(Struct, frozen=True, forbid_unknown_fields=True):
    """`taken_from` names the release whose registry had these `schemas`."""

    taken_from: str
    schemas: tuple[str, ...]


@cache
def shipped_libraries() -> dict[str, OperatorLibrary]:
    paths = sorted((DATA / "libraries").glob("*.toml"))
    return {path.stem: convert(read_toml(path), OperatorLibrary, path) for path in paths}
