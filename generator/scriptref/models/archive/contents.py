"""A saved model less its weights, and the small archive that makes torch compile it without running it."""

import io
import re
import zipfile
from collections import deque
from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scriptref.errors import InputError
from scriptref.models.archive import limits
from scriptref.models.archive.code import (
    CodeRecord,
    Definition,
    count_calls,
    read_source,
    require_literal_declarations,
)
from scriptref.models.archive.constants import (
    CLASS_NAME,
    STUB_MODULE,
    TENSOR_RECORD,
    Constants,
    empty_object,
    stand_ins,
)
from scriptref.models.archive.container import Container, open_container
from scriptref.models.archive.making import ExampleInput, Provenance, example_inputs, provenance
from scriptref.models.archive.pickles import Built, FlatDict, Pickle, Storage, read_pickle
from scriptref.models.archive.tensors import TensorKind, kind_of
from scriptref.models.inspection import Position, Site

Setting = bool | int | float | str | None

STATE_HOOKS = ("__getstate__", "__setstate__")
STUB_CLASS = f"{STUB_MODULE}.Stub"
STUB_RECORD = f"code/{STUB_MODULE.replace('.', '/')}.py"
NATIVE_CLASS = re.compile(r"__torch__\.torch\.classes\.\w+\.\w+")
OPAQUE = "Capsule"
"""torch's own type for a C++ object of which nothing is known."""

# What TorchScript's unpickler knows besides a model's classes.
_TORCH_GLOBAL = re.compile(
    r"torch\.(\w+Storage|per_\w+|device|Tensor|_utils\._rebuild_\w+|_tensor\._rebuild_from_type_v2)"
    r"|torch\.jit\._pickle\.\w+|torch\.distributed\.rpc\.rref|collections\.OrderedDict|builtins\.complex"
)


@dataclass(frozen=True, slots=True)
class Archive:
    """What a saved model says without torch."""

    path: Path
    version: bytes
    sources: dict[str, CodeRecord]
    constants: Constants
    top_class: str
    pickled_classes: tuple[str, ...]
    modules: dict[str, str]
    """For each class, the path of its first instance, such as `encoder.layer.0`."""
    storages: dict[str, str]
    """For each storage type, the path of an attribute that has it. Empty if there is no such path."""
    devices: dict[str, str]
    """The same for each device that a tensor is stored on."""
    settings: dict[str, Setting]
    """The attributes that are plain values, by their paths."""
    device_settings: dict[str, str]
    """The same for those that are a `torch.device`."""
    tensors: dict[str, TensorKind]
    """The same for those that are tensors."""
    provenance: dict[str, Provenance]
    """Of each code record that has a debug record."""
    examples: dict[str, tuple[ExampleInput, ...]]

    @property
    def names_devices(self) -> bool:
        """Whether any of its code spells a device, or declares one."""
        return any("torch.device(" in it.text or "Device" in it.text for it in self.sources.values())

    def function_at(self, position: Position | None) -> str:
        """The name of the function or method around a position. Empty if there is none."""
        definition = position and self.sources[position.record].definition_at(position.offset)
        return definition.name if definition else ""

    def state_hooks(self) -> list[Definition]:
        methods = (method for source in self.sources.values() for method in source.definitions)
        return [
            method for method in methods if method.owner and method.name.rpartition(".")[2] in STATE_HOOKS
        ]

    def native_classes(self) -> dict[str, Site]:
        """The C++ classes that it names, such as those of packed weights, each with its first site."""
        pickled = filter(NATIVE_CLASS.fullmatch, self.pickled_classes)
        found = {name: Site(None, self.modules.get(name)) for name in pickled}
        for source in self.sources.values():
            for name in NATIVE_CLASS.finditer(source.masked):
                found.setdefault(name[0], Site(Position(source.record, name.start())))
        return found

    def stub_records(self) -> dict[str, bytes]:
        """An archive of one empty module, whose one method takes an object of each of this model's classes.

        Loading it compiles those classes. It makes none of their objects, so no `__setstate__` runs.
        """
        classes = dict.fromkeys([*self.pickled_classes, *(hook.owner for hook in self.state_hooks())])
        parameters = "".join(f", _{index}: {name}" for index, name in enumerate(classes))
        code = f"class Stub(Module):\n  def forward(self: {STUB_CLASS}{parameters}) -> int:\n    return 0\n"
        return {
            "version": self.version,
            "data.pkl": empty_object(STUB_CLASS),
            "constants.pkl": self.constants.pickled,
            TENSOR_RECORD[0]: TENSOR_RECORD[1],
            STUB_RECORD: (code + self.constants.functions()).encode(),
            **{name: source.text.encode("latin-1") for name, source in self.sources.items()},
        }

    def stub(self, opaque: Set[str] = frozenset()) -> bytes:
        """The stub as a file. The classes in `opaque` become `OPAQUE`, for a torch that lacks them."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as file:
            for name, data in self.stub_records().items():
                if name.startswith("code/"):
                    file.writestr(
                        f"stub/{name}", make_opaque(data.decode("latin-1"), opaque).encode("latin-1")
                    )
                else:
                    file.writestr(f"stub/{name}", data)
        return buffer.getvalue()


def make_opaque(text: str, classes: Set[str]) -> str:
    """Code or a schema, with `OPAQUE` for `classes`. Padding keeps every position where it was."""
    if not classes:
        return text
    return NATIVE_CLASS.sub(lambda name: OPAQUE.ljust(len(name[0])) if name[0] in classes else name[0], text)


def read_archive(path: Path) -> Archive:
    """Read a model's code and pickles. Errors say what is wrong, and leave naming the file to the caller."""
    with open_container(path) as container:
        code = _code(container)
        version = container.read(".data/version" if ".data/version" in container.records else "version", 64)
        data, table = _pickle(container, "data"), _pickle(container, "constants")
        debug = {name: f"{name}.debug_pkl" for name in code if f"{name}.debug_pkl" in container.records}
        made = {name: provenance(container, record) for name, record in debug.items()}
        examples = example_inputs(container)
    if not isinstance(data.value, Built) or not CLASS_NAME.fullmatch(data.value.maker):
        raise InputError("is damaged: data.pkl doesn't hold a module")
    if sum(text.count("(") for text in code.values()) > limits.MAX_INLINED_NODES:
        limits.enforce(sum(map(count_calls, code.values())), limits.MAX_INLINED_NODES, "nodes")
    constants = stand_ins(table.value)
    sources = {name: read_source(name, constants.rewrite(text)) for name, text in code.items()}
    require_literal_declarations(sources.values())
    modules: dict[str, str] = {}
    storages = dict.fromkeys(sorted(storage.type for storage in data.storages | table.storages), "")
    devices = dict.fromkeys(sorted(storage.device for storage in data.storages | table.storages), "")
    settings: dict[str, Setting] = {}
    device_settings = {}
    tensors: dict[str, TensorKind] = {}
    for where, value in _attributes(data.value):
        if isinstance(value, Built):
            modules.setdefault(value.maker, where)
            settings |= _settings(where, value)
            tensors |= _tensors(where, value)
            match value:
                case Built("torch.device", (str(device),)):
                    device_settings[where] = device[:80]
        else:
            storages[value.type] = storages[value.type] or where
            devices[value.device] = devices[value.device] or where
    classes = _classes(data.globals | table.globals)
    stored = modules, storages, devices, settings, device_settings, tensors
    return Archive(path, version, sources, constants, data.value.maker, classes, *stored, made, examples)


def _settings(where: str, owner: Built) -> dict[str, Setting]:
    return {
        f"{where}.{name}".lstrip("."): value
        for name, value in _children(owner)
        if name and (value is None or type(value) in (bool, float) or _is_small(value))
    }


def _tensors(where: str, owner: Built) -> dict[str, TensorKind]:
    kinds = ((name, kind_of(value)) for name, value in _children(owner) if name)
    return {f"{where}.{name}".lstrip("."): kind for name, kind in kinds if kind}


def _is_small(value: object) -> bool:
    if isinstance(value, str):
        return len(value) < 200 and value.isascii()
    return isinstance(value, int) and -(2**63) <= value < 2**63


def _code(container: Container) -> dict[str, str]:
    names = [
        name
        for name in container.records
        if name.lower().startswith("code/") and name.lower().endswith(".py")
    ]
    if not names:
        raise InputError("is damaged: it has no code")
    if odd := [name for name in names if not name.startswith("code/") or name.lower() == STUB_RECORD]:
        raise InputError(f"is damaged: torch never writes a record named {odd[0]}")
    size = sum(container.records[name].file_size for name in names)
    limits.enforce(size, limits.MAX_CODE_BYTES, "bytes of code")
    # Latin-1 keeps one character for each byte, and torch counts positions in bytes.
    return {name: container.read(name, limits.MAX_CODE_BYTES).decode("latin-1") for name in names}


def _pickle(container: Container, name: str) -> Pickle:
    pickle = read_pickle(container.read(f"{name}.pkl", limits.MAX_PICKLE_BYTES), f"{name}.pkl")
    if lost := sorted({f"{name}/{storage.key}" for storage in pickle.storages} - container.records.keys()):
        raise InputError(f"is damaged: the tensor record {lost[0][:200]} is missing")
    return pickle


def _classes(names: set[str]) -> tuple[str, ...]:
    """The model's own classes, and those of C++ libraries, among the names in its pickles."""
    for name in sorted(names):
        if not CLASS_NAME.fullmatch(name) and not _TORCH_GLOBAL.fullmatch(name):
            raise InputError(f"is damaged: its pickles name {name[:200]}, which TorchScript can't load")
    return tuple(sorted(filter(CLASS_NAME.fullmatch, names)))


def _attributes(top: Built) -> Iterator[tuple[str, Built | Storage]]:
    """The objects and storages under a module, nearest first, each with the path of its attribute."""
    waiting: deque[tuple[str, int, object]] = deque([("", 0, top)])
    seen = set()
    while waiting:
        where, depth, value = waiting.popleft()
        if not isinstance(value, Built | Storage | FlatDict | tuple | list) or id(value) in seen:
            continue
        seen.add(id(value))
        limits.enforce(depth, limits.MAX_NESTING, "nested objects")
        if isinstance(value, Built | Storage):
            yield where, value
        waiting += ((f"{where}.{name}".strip("."), depth + 1, inner) for name, inner in _children(value))


def _children(value: object) -> Iterator[tuple[str, Any]]:
    match value:
        case Built(maker, FlatDict(flat)) if maker.startswith("__torch__."):
            pairs = zip(flat[::2], flat[1::2], strict=False)
            yield from ((name[:200], inner) for name, inner in pairs if isinstance(name, str))
        case Built(_, state):
            yield "", state
        case FlatDict(items) | list(items) | tuple(items):
            yield from (("", inner) for inner in items if not isinstance(inner, str | int | float))
