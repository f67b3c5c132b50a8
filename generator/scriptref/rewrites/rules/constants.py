"""Global and class constants, handed to the compiler under their own names."""

import ast
import re

import torch

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.topics import missing_attribute
from scriptref.rewrites.editor.edits import (
    Annotate,
    Edit,
    Replace,
)
from scriptref.rewrites.registry import Mend, Mends, rewrite
from scriptref.rewrites.safety import (
    can_be_annotated,
    constant,
    is_unused_attribute,
    new_attribute,
    stores_during_calls,
)
from scriptref.rewrites.snippets import (
    annotation,
    in_class,
    in_constructor,
)
from scriptref.rewrites.structure import (
    assignments,
    near,
    owner,
)
from scriptref.usercode.evidence import UNKNOWN, Scope
from scriptref.usercode.sources import (
    UserFile,
    bound_names,
    own_expressions,
    reads,
    self_attribute,
)
from scriptref.usercode.value_types import is_writable, type_of


def is_constant(value: object) -> bool:
    if type(value) is tuple:
        return all(map(is_constant, value))
    return type(value) in (bool, int, float, str, torch.device, torch.dtype)


def _is_changed(name: str, scope: Scope) -> bool:
    """Whether any code is seen to give a global another value once its function is defined."""
    source, function = scope.definition.source, scope.definition.node
    if any(isinstance(each, ast.Global) and name in each.names for each in source.parents):
        return True
    later = (each for each in source.tree.body if each.lineno > function.lineno)
    is_rebound = any(
        name in bound_names(each) for each in later if not isinstance(each, ast.FunctionDef | ast.ClassDef)
    )
    return is_rebound or bool(scope.evidence.project.stores([], name))


@rewrite("functions.global-value", "functions.python-builtin")
def global_constant(fault: Fault, scope: Scope) -> Mends:
    """A method reads `self.EPS` for a global, and its class declares `EPS: Final[float] = EPS`."""
    source, function, cls = fault.source, scope.definition.node, owner(scope)
    for node in near(fault) if cls and fault.cause("python_value") else ():
        if not cls or not isinstance(node, ast.Name) or node.id in scope.definition.local_names:
            continue
        name, value = node.id, scope.value(node)
        if value is UNKNOWN or not is_writable(type_of(value)) or _is_changed(name, scope):
            continue
        if name in scope.definition.function.__code__.co_freevars:
            continue
        uses = [
            each for each in reads(function) if each.id == name and source.statement(each) is not function
        ]
        edits: list[Edit] = [Replace(source, each, f"self.{name}") for each in uses]
        assumes = f"the global `{name}` never changes, and that no subclass has a `{name}` of its own"
        copies = [each for each in ast.walk(cls) if isinstance(each, ast.Assign | ast.AnnAssign)]
        if any(re.fullmatch(rf"(self\.)?{name}(: .*)? = {name}", ast.unparse(each)) for each in copies):
            yield Mend(edits, assumes)
        elif is_unused_attribute(scope, name):
            if is_constant(value) and can_be_annotated(scope):
                stated = f"{name}: Final[{annotation(source, type_of(value))}] = {name}"
                yield Mend([in_class(source, cls, stated), *edits], assumes)
            if isinstance(value, torch.Tensor) or is_constant(value) or _is_only_read(source, name):
                copy = in_constructor(source, cls, f"self.{name} = {name}")
                yield Mend([copy, *edits], new_attribute(name, name))


def _is_only_read(source: UserFile, name: str) -> bool:
    """Scripting copies a list or a dict, so nothing may change it."""
    parents = [source.parents[each] for each in reads(source.tree) if each.id == name]
    return not any(
        isinstance(each, ast.Attribute) or isinstance(getattr(each, "ctx", None), ast.Store)
        for each in parents
    )


@rewrite("types.type-as-value", "modules.python-method")
def keep_class_name(fault: Fault, scope: Scope) -> Mends:
    """`self.__class__.__name__`, as messages have it, becomes an attribute that `__init__` sets."""
    source, cls = fault.source, owner(scope)
    written = ("self.__class__.__name__", "type(self).__name__")
    uses = [each for each in own_expressions(fault.statement) if ast.unparse(each) in written]
    if not cls or not uses:
        return
    edits: list[Edit] = [Replace(source, each, "self._class_name") for each in uses]
    kept = getattr(scope.module, "_class_name", UNKNOWN)
    if kept is UNKNOWN:
        edits.append(in_constructor(source, cls, "self._class_name = type(self).__name__"))
    if kept is UNKNOWN or kept == type(scope.module).__name__:
        yield Mend(edits, new_attribute("_class_name"))


@rewrite("modules.class-attribute")
def class_constant(fault: Fault, scope: Scope) -> Mends:
    """`scale = 2` in a class becomes `scale: Final[int] = 2`."""
    source, cls, node = fault.source, owner(scope), missing_attribute(fault)
    if fault.topic != "modules.class-attribute" or not (cls and node and self_attribute(node)):
        return
    name, value = node.attr, scope.value(node)
    if stores_during_calls(scope, name):
        return
    if is_constant(value):
        kind = annotation(source, type_of(value))
        stated = [each for each in assignments(cls, name) if each in cls.body and can_be_annotated(scope)]
        edit = Annotate(source, stated[0], f"Final[{kind}]") if stated else constant(scope, name, kind)
        yield Mend([edit] if edit else [], f"no module or subclass gives `{name}` a tensor")
    if is_writable(type_of(value)):
        copy = in_constructor(source, cls, f"self.{name} = self.{name}")
        yield Mend([copy], f"`{cls.name}.{name}` doesn't change once a module is built")
