"""Targets: the operators that a runtime allows and forbids, and how it reads a model."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field, structs

from scriptref.catalog.lookup import near_matches
from scriptref.catalog.records import HostCall, Target
from scriptref.config.libraries import shipped_libraries
from scriptref.config.operator_lists import operator_name, read_operator_list, split_overloads
from scriptref.config.reading import DATA, convert, read_toml
from scriptref.config.settings import Config
from scriptref.errors import InputError
from scriptref.script.types import Type, parse_type
from scriptref.versions import release_of

PASSES = {
    "inline": "Replaces each call with the code that it calls, and folds constant numbers there.",
    "onnx_function_substitution": "Inlines and folds nothing. F.interpolate becomes aten::__interpolate.",
    "inline_fork_wait": "Replaces a fork with the code that it starts.",
    "dce": "Removes nodes whose results are unused, unless they have side effects.",
    "canonicalize_graph_fuser_ops": "Turns an unpacked aten::chunk of constants into prim::ConstantChunk.",
    "lower_all_tuples": "Removes tuples. It is skipped for a method that takes a tuple or a list.",
    "constant_propagation_immutable_types": "Folds operators whose inputs are constant numbers or strings.",
    "peephole": "Simplifies short runs of nodes, such as a list that is built and then unpacked.",
    "drop_checks": "Not torch's own. Removes assertions, prints and warnings, and what only they use.",
    "skip_unpacked_lists": "Not torch's own. Ignores aten::unbind and the like, if the result is unpacked.",
    "stop_at_outputs": "Not torch's own. Ignores prints and checks that follow the last result.",
    "fold_attributes": "Not torch's own. Decides branches by the model's flags and numbers, in eval mode.",
    "skip_constant_work": "Not torch's own. Ignores operators on constants, which are computed first.",
    "copy_into_slices": "Not torch's own. Adds aten::index_put_ for each write in place to a slice.",
}
"""torch's names, less `_jit_pass_`. A pass that needs the weights, or runs tensor operators, can't be one."""

_INLINING = ("inline", "onnx_function_substitution")
_TARGET_NAME = re.compile(r"\w[\w.-]*")
_WITH_OPSET = re.compile(r"(.+)-(\d{1,3})")
_TYPE_NAMES = {"Tensor", "int", "float", "bool", "str", "None", "Any", "..."}
_TYPE_NAMES |= {"Optional", "List", "Dict", "Tuple", "Union"}
_DTYPE = r"bool|u?int(8|16|32|64)|b?float16|float(32|64)|complex(64|128)"


class CallTable(HostCall, frozen=True, forbid_unknown_fields=True):
    """A call as it is written, where an unknown key is a slip."""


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
    calls: tuple[CallTable, ...] = ()
    holds_for: str = ""
    on_branches: str = ""
    prepare: str = ""
    prepare_code: str = ""
    opset: int | None = None
    first_opsets: dict[str, int] = field(default_factory=dict)

    def spell_out(self, operators: Collection[str]) -> Target:
        """The target in full, given the operators that exist."""
        names, overloads = split_overloads(("allowed", name) for name in self.allowed)
        allowed = {name for name in names if self.first_opsets.get(name, 0) <= (self.opset or 0)}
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
            calls=tuple(HostCall(**structs.asdict(call)) for call in self.calls),
            overloads=overloads,
            holds_for=self.holds_for,
            on_branches=self.on_branches,
            prepare=self.prepare,
            prepare_code=self.prepare_code.strip().replace("{opset}", str(self.opset)),
            opset=self.opset,
            first_opsets=self.first_opsets,
        )

    @classmethod
    def of(cls, target: Target) -> "TargetTable":
        """A table that spells out to `target`."""
        keys = {key: value for key, value in structs.asdict(target).items() if key in cls.__struct_fields__}
        allowed = (
            f"{name}.{overload or 'default'}" if overload is not None else name
            for name in target.allowed
            for overload in target.overloads.get(name, [None])
        )
        calls = (CallTable(**structs.asdict(call)) for call in target.calls)
        return structs.replace(cls(**keys), allowed=tuple(allowed), calls=tuple(calls))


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


def builtin_target(name: str) -> TargetTable | None:
    """A shipped target. One that has opsets also goes by names such as `onnx-13`."""
    shipped = builtin_targets()
    if name in shipped:
        return load_target(shipped[name])
    found = _WITH_OPSET.fullmatch(name)
    if not found or found[1] not in shipped or not (table := load_target(shipped[found[1]])).opset:
        return None
    opset, first = int(found[2]), min(table.first_opsets.values())
    if not first <= opset <= table.opset:
        raise InputError(f"{name}: {found[1]} has the opsets {first} to {table.opset}")
    return structs.replace(table, opset=opset, title=f"{table.title}, opset {opset}")


def configured_targets(config: Config) -> dict[str, TargetTable]:
    """The built-in targets that the configuration asks for, and its own."""
    shipped, settings = builtin_targets(), config.settings
    default = shipped if settings.stdlib else ()
    targets = {}
    for name in default if settings.builtin_targets is None else settings.builtin_targets:
        if not (table := builtin_target(name)):
            raise InputError(
                f"{config.path}: at builtin_targets: {name!r} is not one of {', '.join(shipped)}"
            )
        targets[name] = table
    for name, value in settings.targets.items():
        if not _TARGET_NAME.fullmatch(name):
            raise InputError(f"{config.path}: at targets: use letters, digits, '-', '_' and '.' in {name!r}")
        if isinstance(value, str):
            targets[name] = load_target(config.resolve(value))
        else:
            targets[name] = _target_from(value, config.path, f"targets.{name}")
    return targets


def readings_to_measure(config: Config) -> tuple[tuple[str, ...], ...]:
    """The passes of each target. With the shipped ones always there, choosing those asks torch nothing."""
    tables = (*map(load_target, builtin_targets().values()), *configured_targets(config).values())
    return tuple(sorted({with_inlining(table.passes) for table in tables}))


def load_target(path: Path) -> TargetTable:
    """The target in a `.toml` file, or the list of operators in any other file."""
    if path.parent == DATA / "targets":
        return _shipped_target(path)
    if path.suffix.lower() == ".toml":
        return _target_from(read_toml(path), path)
    return TargetTable(read_operator_list(path), source=path.name)


@cache
def _shipped_target(path: Path) -> TargetTable:
    return _target_from(read_toml(path), path)


def _target_from(data: object, path: Path, place: str = "") -> TargetTable:
    table = convert(data, TargetTable, path, place)
    at = f"{path}: at {place}." if place else f"{path}: at "
    operators, _ = split_overloads((f"{at}allowed[{i}]", name) for i, name in enumerate(table.allowed))
    allowed = tuple(name.strip() for name in table.allowed)
    forbidden = {operator_name(name, f"{at}forbidden"): reason for name, reason in table.forbidden.items()}
    if both := sorted(forbidden.keys() & operators):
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
    if table.first_opsets and table.opset is None:
        raise InputError(f"{at}first_opsets: needs `opset`, the one that models are judged by")
    for index, call in enumerate(table.calls):
        _require_sound(call, f"{at}calls[{index}]")
    if table.libraries:
        _require_among(table.libraries, shipped_libraries(), f"{at}libraries")
    schemas = tuple(_schema(text, f"{at}schemas[{i}]") for i, text in enumerate(table.schemas))
    return structs.replace(table, allowed=allowed, forbidden=forbidden, schemas=schemas)


def _require_sound(call: HostCall, where: str) -> None:
    _require_form((call.method,), r"\w+", f"{where}.method", "the name of a method")
    _require_form(
        call.arguments, r"\s*\w+\s*:.+", f"{where}.arguments", 'a name and a type, such as "x: Tensor"'
    )
    for key, dtypes in (
        ("dtype", (call.dtype,) if call.dtype else ()),
        ("result_dtypes", call.result_dtypes),
    ):
        _require_form(dtypes, _DTYPE, f"{where}.{key}", 'a dtype, such as "int64"')
    for key, types in (("arguments", call.types), ("returns", call.returns)):
        for text in types:
            if len(text) > 200 or not _is_plain(parse_type(text)):
                raise InputError(f'{where}.{key}: {text[:80]!r} is not a type, such as "List[Tensor]"')


def _is_plain(type_: Type) -> bool:
    counts = {"Optional": [1], "List": [1], "Dict": [2], "Tuple": range(1, 200), "Union": range(2, 200)}
    known = type_.name in _TYPE_NAMES and len(type_.inner) in counts.get(type_.name, [0])
    return known and all(map(_is_plain, type_.inner))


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
