"""Targets: the operators that a runtime allows and forbids, and how it reads a model."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field, structs

from scriptref.catalog.lookup import near_matches
from scriptref.catalog.records import Target
from scriptref.config.libraries import shipped_libraries
from scriptref.config.operator_lists import operator_name, read_operator_list
from scriptref.config.reading import DATA, convert, read_toml
from scriptref.config.settings import Config
from scriptref.errors import InputError
from scriptref.versions import release_of

PASSES = {
    "inline": "Replaces each call with the code that it calls, and folds constant numbers there.",
    "onnx_function_substitution": "Inlines and folds nothing. F.interpolate becomes aten::__interpolate.",
    "inline_fork_wait": "Replaces a fork with the code that it starts.",
    "dce": "Removes nodes whose results are unused, unless they have side effects.",
    "canonicalize_graph_fuser_ops": "Turns an unpacked aten::chunk of constants into prim::ConstantChunk.",
    "lower_all_tuples": "Removes tuples. It is skipped for a method that takes a tuple or a list.",
    "constant_propagation_immutable_types": "Folds operators whose inputs are constant numbers or strings.",
    "stop_at_outputs": "Not torch's own. Ignores prints and checks that follow the last result.",
}
"""torch's names, less `_jit_pass_`. A pass that needs the weights, or runs tensor operators, can't be one."""

_INLINING = ("inline", "onnx_function_substitution")
_TARGET_NAME = re.compile(r"\w[\w.-]*")


class TargetTable(Struct, frozen=True, forbid_unknown_fields=True):
    """A target as it is written. With `in_place`, `aten::add` allows `aten::add_` too.

    `libraries` name shipped sets of schemas. The other keys are those of `Target`.
    """

    allowed: tuple[str, ...]
    forbidden: dict[str, str] = field(default_factory=dict)
    title: str = ""
    description: str = ""
    source: str = ""
    in_place: bool = False
    refuses_state_hooks: bool = False
    models: dict[str, tuple[str, ...]] = field(default_factory=dict)
    version: str = ""
    reads: Literal["all", "forward"] = "all"
    passes: tuple[str, ...] = ()
    torch: str | None = None
    devices: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    refused_bytes: tuple[Annotated[str, Meta(min_length=1, max_length=1000)], ...] = ()
    schemas: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()

    def spell_out(self, operators: Collection[str]) -> Target:
        """The target in full, given the operators that exist."""
        allowed = set(self.allowed)
        if self.in_place:
            allowed |= {f"{name}_" for name in allowed if f"{name}_" in operators} - self.forbidden.keys()
        shipped = (schema for name in self.libraries for schema in shipped_libraries()[name].schemas)
        return Target(
            allowed=tuple(sorted(allowed)),
            forbidden=self.forbidden,
            title=self.title,
            description=self.description,
            source=self.source,
            refuses_state_hooks=self.refuses_state_hooks,
            models={name: tuple(sorted(set(ops))) for name, ops in self.models.items()},
            version=self.version,
            reads=self.reads,
            passes=with_inlining(self.passes),
            torch=self.torch and release_of(self.torch),
            devices=self.devices,
            methods=self.methods,
            refused_bytes=self.refused_bytes,
            schemas=tuple(dict.fromkeys([*self.schemas, *shipped])),
        )


def with_inlining(passes: tuple[str, ...]) -> tuple[str, ...]:
    """Without inlining, the operators of submodules would pass unseen."""
    return passes if set(passes) & set(_INLINING) else ("inline", *passes)


def declared_operator(schema: str) -> str:
    return re.split(r"[.(]", schema, maxsplit=1)[0]


def with_missing(target: Target, operators: Collection[str]) -> Target:
    """The target, with near matches for the names in it that aren't among `operators`."""
    declared = {declared_operator(schema) for schema in target.schemas}
    listed = (name for name in (*target.allowed, *target.forbidden) if name not in declared)
    missing = [name for name in listed if name not in operators]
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
    """The target in a `.toml` file, or the list of operators in any other file."""
    if path.suffix.lower() == ".toml":
        return _target_from(read_toml(path), path)
    return TargetTable(read_operator_list(path), source=path.name)


def _target_from(data: object, path: Path, place: str = "") -> TargetTable:
    table = convert(data, TargetTable, path, place)
    at = f"{path}: at {place}." if place else f"{path}: at "
    allowed = tuple(operator_name(name, f"{at}allowed[{i}]") for i, name in enumerate(table.allowed))
    forbidden = {operator_name(name, f"{at}forbidden"): reason for name, reason in table.forbidden.items()}
    if both := sorted(forbidden.keys() & allowed):
        raise InputError(f"{at}forbidden: both allowed and forbidden: {', '.join(both)}")
    # A key that is added at the end of a file lands in its last table.
    for key in sorted(table.models.keys() & set(table.__struct_fields__)):
        if key in ("allowed", "schemas") or not all("::" in name for name in table.models[key]):
            raise InputError(f"{at}models.{key}: this is a key of the target, so put it above [models]")
    release = () if table.torch is None else (table.torch,)
    _require_form(release, r"\d{1,4}\.\d{1,4}(\.\d\S*)?", f"{at}torch", 'a release, such as "2.7"')
    _require_form(table.devices, r"[a-z_]+(:\d+)?", f"{at}devices", 'a device, such as "cpu" or "cuda:0"')
    _require_form(table.methods, r"\w+", f"{at}methods", "the name of a method")
    _require_among(table.passes, PASSES, f"{at}passes")
    if table.libraries:
        _require_among(table.libraries, shipped_libraries(), f"{at}libraries")
    schemas = tuple(_schema(text, f"{at}schemas[{i}]") for i, text in enumerate(table.schemas))
    return structs.replace(table, allowed=allowed, forbidden=forbidden, schemas=schemas)


def _require_form(values: tuple[str, ...], pattern: str, where: str, wanted: str) -> None:
    for value in values:
        if not re.fullmatch(pattern, value):
            raise InputError(f"{where}: {value[:80]!r} is not {wanted}")


def _require_among(names: tuple[str, ...], known: Collection[str], where: str) -> None:
    for index, name in enumerate(names):
        if name not in known:
            raise InputError(f"{where}[{index}]: {name[:80]!r} is not one of {', '.join(known)}")


def _schema(text: str, where: str) -> str:
    """Only the outline is checked here. torch reads the types when a model calls the operator."""
    schema = re.sub(r" ?-> ?", " -> ", " ".join(text.split()))
    if not re.fullmatch(r"\w+::\w+(\.\w+)?\(.*\) -> \S.*", schema):
        raise InputError(f"{where}: {text[:80]!r} is not a schema; write it as my::op(Tensor x) -> Tensor")
    return schema
