"""The two JSON files that stand for models: golden files of operator lists, and reference-models files."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field, structs

from scriptref.config.operator_lists import operator_name
from scriptref.config.reading import convert
from scriptref.errors import InputError
from scriptref.files import read_text
from scriptref.models.archive import limits
from scriptref.models.description import Description
from scriptref.models.inspection import UNRESOLVED_CALLS, Reading

MAX_JSON_BYTES = 32 * limits.MIB


class HubModel(Struct, frozen=True, forbid_unknown_fields=True):
    """A Hugging Face model, and how to trace it."""

    model_id: Annotated[str, Meta(min_length=1)]
    auto_class: str | None = None
    quantized: bool = False
    config_overrides: dict[str, Any] = field(default_factory=dict)
    trust_remote_code: Any = False


class Entry(Struct, frozen=True, omit_defaults=True):
    """One model in a golden file. `side_ops` are those that only its hooks and forks use.

    With `native_calls`, its `prim::CallMethod` nodes only call methods of C++ classes.
    An entry with an `error` stands for a model that couldn't be listed, and never passes.
    `pytorch_version` is the torch that listed it, which a file gives only where it isn't the file's own.
    `model` and `overloads` are null in an entry that doesn't record them. `read_ops` has the operators
    that are left by the passes of a target, under the name of its reading.
    """

    model_id: str | None = None
    quantized: bool | None = None
    auto_class: str | None = None
    ops: tuple[str, ...] | None = None
    side_ops: tuple[str, ...] = ()
    state_hooks: tuple[str, ...] = ()
    native_calls: bool = False
    error: str | None = None
    pytorch_version: str | None = None
    model: Description | None = None
    overloads: tuple[str, ...] | None = None
    read_ops: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def as_read(self, reading: Reading) -> set[str]:
        """All of its operators, unless it records which of them a reading finds."""
        return set(self.read_ops.get(str(reading), self.all_ops))

    @property
    def all_ops(self) -> set[str]:
        return {*(self.ops or ()), *self.side_ops}

    @property
    def unresolved(self) -> set[str]:
        return (self.all_ops & UNRESOLVED_CALLS) - ({"prim::CallMethod"} if self.native_calls else set())


def read_models_file(path: Path) -> dict[str, Entry] | dict[str, HubModel]:
    """The models of a golden file or of a reference-models file, whichever this is."""
    data = _read_object(path)
    if "format_version" in data and "apis" in data:
        raise InputError(f"{path}: is a catalog, not a model; give it with --catalog")
    listed = data.get("models")
    golden = (
        "pytorch_version" in data
        or isinstance(listed, list)
        or (isinstance(listed, dict) and "model_id" not in listed)
    )
    version = str(data.get("pytorch_version") or "unknown")
    models = _entries(path, listed, version) if golden else _references(path, data)
    if not models:
        raise InputError(f"{path}: lists no model")
    return models


def _entries(path: Path, listed: object, version: str) -> dict[str, Entry]:
    entries = {}
    for name, value in convert(listed, dict[str, Any], path, "models").items():
        if name.startswith("_comment") and isinstance(value, str):
            continue
        entry = convert(value, Entry, path, f"models.{name}")
        at = f"{path}: at models.{name}"
        if entry.ops is None and not entry.error:
            raise InputError(f"{at}: missing key `ops`")
        ops, side_ops = (
            tuple(sorted({operator_name(it, f"{at}.{key}[{index}]") for index, it in enumerate(names or ())}))
            for key, names in (("ops", entry.ops), ("side_ops", entry.side_ops))
        )
        entries[name] = structs.replace(
            entry,
            ops=None if entry.error else ops,
            side_ops=side_ops,
            pytorch_version=entry.pytorch_version or version,
        )
    return entries


def _references(path: Path, data: dict[str, Any]) -> dict[str, HubModel]:
    references = {}
    for name, value in _uncommented(data).items():
        fields = {"model_id": value} if isinstance(value, str) else convert(value, dict[str, Any], path, name)
        reference = convert(_uncommented(fields), HubModel, path, name)
        # Any other value, such as "false" or 1, must not turn on the running of downloaded code.
        trusted = reference.trust_remote_code is True
        references[name] = structs.replace(
            reference, model_id=reference.model_id.strip(), trust_remote_code=trusted
        )
    return references


def _uncommented(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if not key.startswith("_comment")}


def _read_object(path: Path) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # The last of two would win, and the first model would pass unseen.
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1 and not key.startswith("_comment"):
                raise InputError(f"{path}: has the key {key[:80]!r} twice in one object")
        return dict(pairs)

    try:
        data = json.loads(read_text(path, MAX_JSON_BYTES), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON: {error}") from error
    return convert(data, dict[str, Any], path)
