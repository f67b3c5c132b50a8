"""Global and class constants, handed to the compiler under their own names."""

import ast

import torch

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.topics import missing_attribute
from scriptref.rewrites.editor.edits import AddParameter, Annotate, Edit, Replace
from scriptref.rewrites.snippets import (
    Edits,
    annotation,
    assignments,
    in_class,
    in_constructor,
    is_set_only_at_first,
    near,
    owner,
    rewrite,
    self_attribute,
)
from scriptref.usercode.evidence import UNKNOWN, Scope
from scriptref.usercode.sources import UserFile, bound_names, own_expressions, reads
from scriptref.usercode.value_types import is_writable, type_of


def is_constant(value: object) -> bool:
    if type(value) is tuple:
        return all(map(is_constant, value))
    return type(value) in (bool, int, float, str, torch.device, torch.dtype)


def _is_settled(source: UserFile, name: str, before: ast.stmt) -> bool:
    """Whether a global has its last value by the time that a definition is read."""
    if any(isinstance(each, ast.Global) and name in each.names for each in source.parents):
        return False
    later = [each for each in source.tree.body if each.lineno > before.lineno]
    return not any(
        name in bound_names(each) for each in later if not isinstance(each, ast.FunctionDef | ast.ClassDef)
    )


@rewrite
def global_constant(fault: Fault, scope: Scope) -> Edits:
    """A method reads `self.EPS`, declared `EPS: Final[float] = EPS`. A function gets it as a default."""
    source, function = fault.source, scope.definition.node
    if "python value of type" not in fault.said.lower() and "Python builtin" not in fault.said:
        return
    for node in near(fault):
        if not isinstance(node, ast.Name) or node.id in scope.definition.local_names:
            continue
        name, value = node.id, scope.value(node)
        if value is UNKNOWN or not is_writable(type_of(value)) or not _is_settled(source, name, function):
            continue
        if name in scope.definition.function.__code__.co_freevars:
            continue
        declared, cls = annotation(source, type_of(value)), owner(scope)
        uses = [
            each for each in reads(function) if each.id == name and source.statement(each) is not function
        ]
        if cls and all(
            self_attribute(each) and isinstance(each.ctx, ast.Load) for each in source.attributes[name]
        ):
            edits: list[Edit] = [Replace(source, each, f"self.{name}") for each in uses]
            if _is_declared(cls, name):
                yield edits
            elif is_constant(value):
                yield [in_class(source, cls, f"{name}: Final[{declared}] = {name}"), *edits]
            if isinstance(value, torch.Tensor) or is_constant(value) or _is_only_read(source, name):
                yield [in_constructor(source, cls, f"self.{name} = {name}"), *edits]
        elif is_constant(value) and not function.args.vararg:
            taken = name.lower() in scope.definition.local_names or any(
                each.id == name.lower() for each in reads(function)
            )
            parameter = name if taken else name.lower()
            yield [
                AddParameter(source, function, f"{parameter}: {declared} = {name}"),
                *(Replace(source, each, parameter) for each in uses),
            ]


def _is_declared(cls: ast.ClassDef, name: str) -> bool:
    return any(
        isinstance(each, ast.AnnAssign)
        and ast.unparse(each).endswith(f"] = {name}")
        and ast.unparse(each.target) == name
        for each in cls.body
    )


def _is_only_read(source: UserFile, name: str) -> bool:
    """Scripting copies a list or a dict, so nothing may change it."""
    parents = [source.parents[each] for each in reads(source.tree) if each.id == name]
    return not any(
        isinstance(each, ast.Attribute) or isinstance(getattr(each, "ctx", None), ast.Store)
        for each in parents
    )


@rewrite
def keep_class_name(fault: Fault, scope: Scope) -> Edits:
    """`self.__class__.__name__`, as messages have it, becomes an attribute that `__init__` sets."""
    source, cls = fault.source, owner(scope)
    written = ("self.__class__.__name__", "type(self).__name__")
    uses = [each for each in own_expressions(fault.statement) if ast.unparse(each) in written]
    if not cls or not uses:
        return
    edits: list[Edit] = [Replace(source, each, "self._class_name") for each in uses]
    kept = getattr(scope.module, "_class_name", UNKNOWN)
    if kept is UNKNOWN:
        yield [*edits, in_constructor(source, cls, "self._class_name = type(self).__name__")]
    elif kept == type(scope.module).__name__:
        yield edits


@rewrite
def class_constant(fault: Fault, scope: Scope) -> Edits:
    """`scale = 2` in a class becomes `scale: Final[int] = 2`, and `Net.scale` becomes `self.scale`."""
    source, cls, node = fault.source, owner(scope), missing_attribute(fault)
    if fault.topic != "modules.class-attribute" or not (cls and node and self_attribute(node)):
        return
    value = scope.value(node)
    if is_constant(value) and is_set_only_at_first(source, node.attr):
        final = f"Final[{annotation(source, type_of(value))}]"
        stated = [each for each in assignments(cls, node.attr) if each in cls.body]
        yield [
            Annotate(source, stated[0], final) if stated else in_class(source, cls, f"{node.attr}: {final}")
        ]
    if is_writable(type_of(value)) and is_set_only_at_first(source, node.attr):
        yield [in_constructor(source, cls, f"self.{node.attr} = self.{node.attr}")]
