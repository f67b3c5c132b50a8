"""Lists of operators as people keep them: one a line, JSON, or the YAML of a selective mobile build."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from scriptref.config.reading import MAX_TABLE_BYTES, convert
from scriptref.errors import InputError
from scriptref.files import read_text

INSTRUCTIONS = (
    *("prim::Constant", "prim::GetAttr", "prim::SetAttr", "prim::If", "prim::Loop", "prim::CreateObject"),
    *("prim::ListConstruct", "prim::ListUnpack", "prim::TupleConstruct", "prim::TupleSlice"),
    *("prim::DictConstruct", "prim::isinstance", "prim::RaiseException", "prim::TupleIndex"),
    *("prim::unchecked_cast", "prim::Uninitialized", "prim::NumToTensor", "prim::tolist"),
    *("prim::device", "prim::dtype", "prim::is_cuda"),
    *("aten::warn", "aten::format", "aten::dim", "aten::__is__", "aten::__isnot__", "aten::__not__"),
)
"""The nodes that the mobile interpreter runs by itself, and that its lists of operators leave out."""

_OPERATOR = re.compile(r"\w+::\w+")
_OVERLOAD = re.compile(r"(\w+::\w+)\.(\w+)")
_YAML_START = re.compile(r"\[|\{|-|\w+:(\s|$)")
_BUILD_KEYS = ("operators", "root_operators", "traced_operators")


def operator_name(name: str, where: str) -> str:
    """`name` without stray spaces. `where` names its place in the error if it isn't an operator's."""
    if not _OPERATOR.fullmatch(name.strip()):
        raise InputError(f"{where}: {name[:80]!r} is not an operator name; write it as aten::add")
    return name.strip()


def split_overloads(names: Iterable[tuple[str, str]]) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """The operators among some names, each with its place, and the overloads of those that have only some.

    As in torch's selective build, a name without an overload stands for all. `.default` is the unnamed one.
    """
    listed: dict[str, list[str | None]] = {}
    for place, name in names:
        found = _OVERLOAD.fullmatch(name.strip())
        listed.setdefault(found[1] if found else operator_name(name, place), []).append(found and found[2])
    overloads = {
        operator: tuple(sorted({"" if each == "default" else str(each) for each in named}))
        for operator, named in listed.items()
        if None not in named
    }
    return tuple(listed), overloads


def read_operator_list(path: Path) -> tuple[str, ...]:
    """The operators in a file, as it names them. A mobile build's list gains the `INSTRUCTIONS`."""
    text = read_text(path, MAX_TABLE_BYTES)
    lines = (line.partition("#")[0].strip() for line in text.split("\n"))
    names = {f"line {number}": line for number, line in enumerate(lines, 1) if line}
    structured = bool(_YAML_START.match(next(iter(names.values()), "")))
    if structured:
        names = _names_in(_decode(text, path), path)
    if not names:
        raise InputError(f"{path}: lists no operator")
    operators, _ = split_overloads((f"{path}: {place}", name) for place, name in names.items())
    # Nearly every graph has a constant, so a list without that was not taken from graphs.
    mobile = (structured or any("." in name for name in names.values())) and "prim::Constant" not in operators
    return tuple(dict.fromkeys([*map(str.strip, names.values()), *(INSTRUCTIONS if mobile else ())]))


def _decode(text: str, path: Path) -> object:
    import yaml  # Slow to import, and seldom needed.

    is_json = path.suffix.lower() == ".json"
    try:
        return json.loads(text) if is_json else yaml.safe_load(text)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace(' in "<unicode string>",', " at").split())[:300]
        raise InputError(f"{path}: is not valid {'JSON' if is_json else 'YAML'}: {cause}") from error


def _names_in(data: object, path: Path) -> dict[str, str]:
    """Each name, by its place."""
    if not isinstance(data, dict):
        return {f"at [{index}]": name for index, name in enumerate(convert(data, list[str], path))}
    if "format_version" in data and "apis" in data:
        raise InputError(f"{path}: is a catalog, not a target; give it with --catalog")
    if data.get("include_all_operators"):
        raise InputError(f"{path}: at include_all_operators: this build has every operator; use --torch X.Y")
    if not data.keys() & set(_BUILD_KEYS):
        raise InputError(f"{path}: is neither a list of operators, nor a build's table with `operators`")
    names: dict[str, str] = {}
    for key in _BUILD_KEYS:
        listed = data.get(key) or []
        listed = [_as_built(*each) for each in listed.items()] if isinstance(listed, dict) else listed
        names |= {f"at {key}[{i}]": name for i, name in enumerate(convert(listed, list[str], path, key))}
    return names


def _as_built(name: object, settings: object) -> object:
    """A key of a build's table, which may say that a plain name is only the default overload."""
    alone = isinstance(settings, dict) and settings.get("include_all_overloads") is False
    return f"{name}.default" if alone and isinstance(name, str) and "." not in name else name
