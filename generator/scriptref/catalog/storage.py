"""A catalog as JSON, and the JSON Schema of that."""

import os
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from scriptref.catalog.records import FORMAT_VERSION, USABLE, Catalog
from scriptref.errors import InputError
from scriptref.files import read_text

CATALOG_FILE = "supported-ops.json"
SCHEMA_FILE = "supported-ops.schema.json"


class _Header(msgspec.Struct):
    format_version: str


def dumps(catalog: Catalog) -> bytes:
    """The catalog as JSON. Equal catalogs give equal bytes."""
    return _pretty(catalog)


def loads(data: bytes | str, origin: str = "catalog") -> Catalog:
    """The catalog in some JSON. `origin` names it in errors."""
    try:
        version = msgspec.json.decode(data, type=_Header).format_version
        major = FORMAT_VERSION.partition(".")[0]
        if version.partition(".")[0] != major:
            raise InputError(f"{origin}: has format version {version}, and this scriptref reads {major}.x")
        return msgspec.json.decode(data, type=Catalog)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{origin}: is not a scriptref catalog: {error}") from error


def load(path: str | os.PathLike[str]) -> Catalog:
    """The catalog in a file."""
    return loads(read_text(Path(path)), os.fspath(path))


def json_schema() -> bytes:
    """The JSON Schema of what `dumps` writes."""
    schema = msgspec.json.schema(Catalog)
    definitions = schema["$defs"]
    # The invariants that `Api` checks when it is made.
    definitions["Api"]["allOf"] = [
        {
            "if": {"properties": {"status": {"enum": list(USABLE)}}},
            "then": {"properties": {"signatures": {"minItems": 1}}},
        },
        {
            "if": {"properties": {"status": {"const": "supported"}}},
            "else": {"properties": {"reason": {"type": "string", "minLength": 1}}},
        },
    ]
    _describe(definitions)
    root = definitions.pop("Catalog")
    return _pretty({"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions})


def _describe(definitions: dict[str, Any]) -> None:
    path = Path(__file__).with_name("records") / "descriptions.toml"
    described = tomllib.loads(path.read_text(encoding="utf-8"))
    described["Difference"] |= described["Example"]
    for name, fields in described.items():
        for field, description in fields.items():
            definitions[name]["properties"][field]["description"] = description


def _pretty(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value, order="deterministic"), indent=1) + b"\n"
