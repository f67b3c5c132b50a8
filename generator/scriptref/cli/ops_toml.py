"""Write a target file, or edit one in place."""

import json
import re
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import tomlkit
from msgspec import structs
from tomlkit.items import Array

from scriptref.cli.ops_formats import heading
from scriptref.config.targets import TargetTable
from scriptref.models.listing import UNRESOLVED, Listing

_ONE_A_LINE = re.compile(r"""\[\s*\n(?:\s*+["'][^"'\n]*["'],[ \t]*(?:#.*+|\r)?\n)+\s*\]""")
_LAST_WITHOUT_COMMA = re.compile(r"""^[^#\n]*["'](?=(?:\s*+#.*+)*\s*\]\Z)""", re.MULTILINE)


def as_toml(listing: Listing, target: TargetTable | None) -> str:
    """A target that allows what the models need and no more, with every other key of `target`."""
    blank = TargetTable(())
    given = target or blank
    document = tomlkit.document()
    for line in heading(listing):
        document.add(tomlkit.comment(line))
    for key, value in structs.asdict(given).items():
        if key not in ("allowed", "forbidden", "models", "calls", "first_opsets") and value != getattr(
            blank, key
        ):
            document[key] = _array(value) if isinstance(value, tuple) else value
    document["allowed"] = _array(listing.allowable)
    if forbidden := dict.fromkeys(listing.unresolved, UNRESOLVED) | given.forbidden:
        document["forbidden"] = forbidden
    if given.first_opsets:
        document["first_opsets"] = given.first_opsets
    if given.calls:
        document["calls"] = json.loads(msgspec.json.encode(given.calls))
    document["models"] = {toml_key(name): _array(ops) for name, ops in listing.needs.items()}
    return _escaped(document.as_string())


def edited(text: str, allow: Sequence[str], models: Mapping[str, Sequence[str]]) -> str:
    """A target file that also allows `allow`, and has these `[models]`. The rest stays as it is."""
    document: Any = tomlkit.parse(text)
    _extend(document, "allowed", allow)
    for name, ops in models.items():
        table = document.setdefault("models", tomlkit.table())
        if name in table:
            for index, operator in reversed(list(enumerate(table[name]))):
                if operator not in ops:
                    del table[name][index]
            _extend(table, name, ops)
        else:
            table[toml_key(name)] = _array(ops)
    written: str = document.as_string()
    # tomlkit ends most of the lines that it adds with LF alone.
    return re.sub(r"\r?\n", "\r\n", written) if text.count("\r\n") == text.count("\n") > 0 else written


def _extend(table: Any, key: str, names: Iterable[str]) -> None:
    """A sorted list stays sorted, unless a new name could part a comment from what it is about."""
    array = table[key]
    text, listed = array.as_string(), [each.strip() for each in array]
    new = sorted(set(names).difference(listed))
    if new and "#" in text and not _ONE_A_LINE.fullmatch(text):
        # Among such comments, tomlkit's own insertion can drop a comma, or put the name into a comment.
        indent = re.findall(r"""\n([ \t]*)["']""", text)[-1:] or ["    "]
        lines = "".join(f"{indent[0]}{tomlkit.string(name).as_string()},\n" for name in new)
        opening = _LAST_WITHOUT_COMMA.sub(r"\g<0>,", text).removesuffix("]").rstrip(" \t").removesuffix("\n")
        table[key] = tomlkit.array(f"{opening}\n{lines}]")
        return
    in_order = listed == sorted(listed)
    for name in new:
        index = bisect(listed, name) if in_order else len(listed)
        listed.insert(index, name)
        array.insert(index, name)


def _array(values: Iterable[str]) -> Array:
    array = tomlkit.array()
    array.extend(values)
    return array.multiline(True)


def toml_key(name: str) -> str:
    """A file name that isn't UTF-8 has surrogates, which TOML can't hold."""
    return name.encode(errors="replace").decode()


def _escaped(text: str) -> str:
    """With no character that a terminal would act on. In what we write, those stand only in strings."""
    return "".join(each if each.isprintable() or each == "\n" else f"\\U{ord(each):08X}" for each in text)
