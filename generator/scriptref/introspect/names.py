"""Find the public names, by rule."""

import builtins
import importlib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from scriptref.catalog.records import Kind
from scriptref.introspect import compat
from scriptref.introspect.types import shown_type
from scriptref.tables.rows import Tables

MODULES = (
    "torch",
    "torch.nn",
    "torch.nn.functional",
    "torch.nn.init",
    "torch.nn.utils",
    "torch.nn.utils.parametrizations",
    "torch.nn.utils.parametrize",
    "torch.nn.utils.rnn",
    "torch.linalg",
    "torch.fft",
    "torch.special",
    "torch.sparse",
    "torch.nested",
    "torch.masked",
    "torch.signal.windows",
    "torch.autograd",
    "torch.jit",
    "builtins",
    "math",
    "cmath",
)

# A namespace, its class, and the type that a probe's receiver has.
CLASSES: tuple[tuple[str, type, str], ...] = (
    ("torch.Tensor", torch.Tensor, "Tensor"),
    ("torch.dtype", torch.dtype, "torch.dtype"),
    ("torch.device", torch.device, "torch.device"),
    ("str", str, "str"),
    ("list", list, "List[int]"),
    ("dict", dict, "Dict[str, int]"),
)

PYTHON_NAMESPACES = ("builtins", "math", "cmath", "str", "list", "dict")
_CONSTANTS = (int, float, complex, torch.dtype, torch.layout, torch.memory_format, torch.qscheme)


@dataclass(frozen=True, slots=True, eq=False)
class Subject:
    """An API to probe. A method or an instance's property has the type of its `receiver`."""

    namespace: str
    attribute: str
    kind: Kind
    value: Any = None
    receiver: str | None = None
    schemas: tuple[Any, ...] = ()
    """Those of a C++ class's method, which Python has no object for."""

    @property
    def name(self) -> str:
        return f"{self.namespace}.{self.attribute}"

    @property
    def written(self) -> str:
        return self.name.removeprefix("builtins.")


def standard_library(tables: Tables) -> Iterator[Subject]:
    for name in MODULES:
        yield from _module_members(name)
    operators = {row.method for row in tables.operator_forms}
    for namespace, cls, receiver in CLASSES:
        for attribute in dir(cls):
            if not attribute.startswith("_") or attribute in operators:
                value = getattr(cls, attribute)
                yield Subject(
                    namespace, attribute, "method" if callable(value) else "property", value, receiver
                )


def users_namespace(namespace: str) -> Iterator[Subject]:
    """The members of a Python module, of `torch.ops.NAME` or of `torch.classes.NAME`."""
    library = namespace.rpartition(".")[2]
    if namespace.startswith("torch.ops."):
        operators = {schema.name for schema in compat.all_schemas() if schema.name.startswith(f"{library}::")}
        for attribute in sorted(operator.partition("::")[2] for operator in operators):
            yield Subject(namespace, attribute, "function", getattr(getattr(torch.ops, library), attribute))
    elif namespace.startswith("torch.classes."):
        yield from _native_classes(namespace)
    else:
        for subject in _module_members(namespace):
            yield subject
            if subject.kind == "class":
                yield from _methods(subject)


def _module_members(namespace: str) -> Iterator[Subject]:
    module = importlib.import_module(namespace)
    exported = getattr(module, "__all__", ())
    for attribute in dir(module):
        value = getattr(module, attribute, module)
        if attribute.startswith("_") or inspect.ismodule(value):
            continue
        if attribute in exported or module is builtins or _belongs(value, namespace):
            yield Subject(namespace, attribute, _kind(value, namespace), value)


def _belongs(value: object, namespace: str) -> bool:
    """Whether a name that `__all__` doesn't list is the namespace's own, and not something it imported."""
    if isinstance(value, _CONSTANTS):
        return not isinstance(value, bool)
    if isinstance(value, torch.jit.ScriptFunction):
        return True
    home = str(getattr(value, "__module__", ""))
    if not callable(value) or home.partition(".")[0] != namespace.partition(".")[0]:
        return False
    # Every corner of torch imports `Tensor`, `Module` and their like.
    homes = [
        home for home in (torch, torch.nn) if getattr(home, getattr(value, "__name__", ""), None) is value
    ]
    return not inspect.isclass(value) or not homes or homes[0].__name__ == namespace


def _kind(value: object, namespace: str) -> Kind:
    if not inspect.isclass(value):
        return "function" if callable(value) else "property"
    # `ScriptModule` and its kin are what scripting returns, not what it is given.
    return "module" if issubclass(value, torch.nn.Module) and namespace != "torch.jit" else "class"


def _methods(cls: Subject) -> Iterator[Subject]:
    for attribute, value in sorted(vars(cls.value).items()):
        if not attribute.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
            yield Subject(cls.name, attribute, "method" if callable(value) else "property", value, cls.name)


def _native_classes(namespace: str) -> Iterator[Subject]:
    for schema in compat.custom_class_schemas():
        owner = shown_type(schema.arguments[0].type) if schema.arguments else ""
        if owner.rpartition(".")[0] != namespace:
            continue
        if schema.name == "__init__":
            yield Subject(namespace, owner.rpartition(".")[2], "class", schemas=(schema,))
        elif schema.name.endswith("_getter"):
            yield Subject(owner, schema.name.removesuffix("_getter"), "property", receiver=owner)
        elif not schema.name.startswith("_") and not schema.name.endswith("_setter"):
            yield Subject(owner, schema.name, "method", receiver=owner, schemas=(schema,))
