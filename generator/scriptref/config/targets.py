"""Targets: the operators that a runtime allows and forbids."""

import re
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct, field, structs

from scriptref.catalog.lookup import near_matches
from scriptref.catalog.records import Target
from scriptref.config.reading import DATA, MAX_TABLE_BYTES, convert, read_toml
from scriptref.config.settings import Config
from scriptref.errors import InputError
from scriptref.files import read_text

_OPERATOR = re.compile(r"\w+::\w+")
_TARGET_NAME = re.compile(r"\w[\w.-]*")


class TargetTable(Struct, frozen=True, forbid_unknown_fields=True):
    """A target as it is written. With `in_place`, `aten::add` allows `aten::add_` too."""

    allowed: tuple[str, ...]
    forbidden: dict[str, str] = field(default_factory=dict)
    title: str = ""
    description: str = ""
    source: str = ""
    in_place: bool = False
    refuses_state_hooks: bool = False
    models: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def spell_out(self, operators: Collection[str]) -> Target:
        """The target in full, given the operators that exist."""
        allowed = set(self.allowed)
        if self.in_place:
            allowed |= {f"{name}_" for name in allowed if f"{name}_" in operators} - self.forbidden.keys()
        return Target(
            allowed=tuple(sorted(allowed)),
            forbidden=self.forbidden,
            title=self.title,
            description=self.description,
            source=self.source,
            refuses_state_hooks=self.refuses_state_hooks,
            models={name: tuple(sorted(set(ops))) for name, ops in self.models.items()},
        )


def with_missing(target: Target, operators: Collection[str]) -> Target:
    """The target, with near matches for the names in it that aren't among `operators`."""
    missing = [name for name in (*target.allowed, *target.forbidden) if name not in operators]
    namespaces = {name.partition("::")[0] for name in operators}

    def near(name: str) -> tuple[str, ...]:
        namespace, _, own = name.partition("::")
        if namespace in namespaces:
            return near_matches(name, operators)
        # Either the namespace is a slip, or it is a library's and nothing here is near.
        return near_matches(name, [each for each in operators if each.endswith(f"::{own}")])

    return structs.replace(target, missing={name: near(name) for name in missing})


def builtin_targets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((DATA / "targets").glob("*.toml"))}


def configured_targets(config: Config) -> dict[str, TargetTable]:
    """The built-in targets that the configuration asks for, and its own."""
    shipped, settings = builtin_targets(), config.settings
    default = shipped if settings.stdlib else ()
    targets = {}
    for name in default if settings.builtin_targets is None else settings.builtin_targets:
        if name not in shipped:
            raise InputError(
                f"{config.path}: at builtin_targets: {name!r} is not one of {', '.join(shipped)}"
            )
        targets[name] = load_target(shipped[name])
    for name, value in settings.targets.items():
        if not _TARGET_NAME.fullmatch(name):
            raise InputError(f"{config.path}: at targets: use letters, digits, '-', '_' and '.' in {name!r}")
        if isinstance(value, str):
            targets[name] = load_target(config.resolve(value))
        else:
            targets[name] = _target_from(value, config.path, f"targets.{name}")
    return targets


def load_target(path: Path) -> TargetTable:
    """The target in a `.toml` file, or in any other file as one operator a line with `#` comments."""
    if path.suffix.lower() == ".toml":
        return _target_from(read_toml(path), path)
    lines = (line.partition("#")[0].strip() for line in read_text(path, MAX_TABLE_BYTES).split("\n"))
    allowed = [operator_name(line, f"{path}: line {number}") for number, line in enumerate(lines, 1) if line]
    if not allowed:
        raise InputError(f"{path}: lists no operator")
    return TargetTable(tuple(allowed), source=path.name)


def _target_from(data: object, path: Path, place: str = "") -> TargetTable:
    table = convert(data, TargetTable, path, place)
    at = f"{path}: at {place}." if place else f"{path}: at "
    allowed = tuple(operator_name(name, f"{at}allowed[{i}]") for i, name in enumerate(table.allowed))
    forbidden = {operator_name(name, f"{at}forbidden"): reason for name, reason in table.forbidden.items()}
    if both := sorted(forbidden.keys() & allowed):
        raise InputError(f"{at}forbidden: both allowed and forbidden: {', '.join(both)}")
    return structs.replace(table, allowed=allowed, forbidden=forbidden)


def operator_name(name: str, where: str) -> str:
    """`name` without stray spaces. `where` names its place in the error if it isn't an operator's."""
    if not _OPERATOR.fullmatch(name.strip()):
        raise InputError(f"{where}: {name[:80]!r} is not an operator name; write it as aten::add")
    return name.strip()
