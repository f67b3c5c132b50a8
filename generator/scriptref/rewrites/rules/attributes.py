"""Attributes of a module that the compiler can't see, or can't type."""

import ast
import re

from torch import nn

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.topics import missing_attribute
from scriptref.rewrites.editor.edits import Edit, Replace
from scriptref.rewrites.snippets import (
    Edits,
    annotation,
    assignments,
    code,
    in_class,
    in_constructor,
    is_set_only_at_first,
    methods,
    near,
    operand,
    origins,
    owner,
    placeholder,
    rewrite,
    self_attribute,
    snake_case,
    spelled,
)
from scriptref.script.types import Type
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import reads
from scriptref.usercode.value_types import NONE, TENSOR, is_writable, join


def _held(scope: Scope, cls: ast.ClassDef, name: str) -> Type:
    """The type of all that the class's methods were seen to put in an attribute, or to find there."""
    nodes: list[ast.AST] = [each.value for each in assignments(cls, f"self.{name}")]
    nodes += [each for each in ast.walk(cls) if self_attribute(each) == name]
    return join(found for each in nodes if each in scope.evidence.seen for found in scope.seen(each).types)


@rewrite
def declare_attribute(fault: Fault, scope: Scope) -> Edits:
    """An attribute that `forward` is the first to set gets a first value in `__init__`."""
    source, cls, node = fault.source, owner(scope), missing_attribute(fault)
    if fault.topic != "modules.attribute-set-in-forward" or not (cls and node and self_attribute(node)):
        return
    # Code that asks whether the attribute exists would get another answer.
    if any(isinstance(each, ast.Constant) and each.value == node.attr for each in source.parents):
        return
    found = _held(scope, cls, node.attr)
    if is_writable(found) and (first := placeholder(source, found)):
        declared = [in_class(source, cls, f"{node.attr}: {annotation(source, found)}")] if found.inner else []
        yield [*declared, in_constructor(source, cls, f"self.{node.attr} = {first}")]


@rewrite
def annotate_attribute(fault: Fault, scope: Scope) -> Edits:
    """An attribute that starts as None, or as an empty list, is declared in the class."""
    source, cls = fault.source, owner(scope)
    empty = missing_attribute(fault) if fault.topic == "modules.empty-list-attribute" else None
    targets = [
        each for each in ast.walk(fault.statement) if isinstance(getattr(each, "ctx", None), ast.Store)
    ]
    starts_as_none = re.search(r"attribute assignment\. Expected None(?:Type)? but got (Tensor)?", fault.said)
    for node in [empty] if empty else targets if starts_as_none else []:
        if cls and (name := self_attribute(node)) and (empty or scope.value(node) is None):
            found = _held(scope, cls, name)
            if starts_as_none:
                found = join([TENSOR if starts_as_none[1] else found, NONE])
            if is_writable(found) and found != NONE:
                yield [in_class(source, cls, f"{name}: {annotation(source, found)}")]


@rewrite
def widen_attribute(fault: Fault, scope: Scope) -> Edits:
    """An attribute that starts as an int, and is then given a float, is declared `float`."""
    cls, statement = owner(scope), fault.statement
    if cls and "attribute assignment. Expected int but got float" in fault.said:
        targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
        yield [in_class(fault.source, cls, f"{name}: float") for name in map(self_attribute, targets) if name]


@rewrite
def unmangle_name(fault: Fault, scope: Scope) -> Edits:
    """`self.__step` becomes `self._step`."""
    source, cls, node = fault.source, owner(scope), missing_attribute(fault)
    if fault.topic != "modules.private-name" or not (cls and node):
        return
    old, new = node.attr, node.attr[1:]
    if source.attributes[new] or hasattr(scope.module, new) or source.attributes[f"_{cls.name}{old}"]:
        return
    uses = [each for each in source.attributes[old] if cls in source.outwards(each)]
    edits: list[Edit] = [Replace(source, each, f"{operand(source, each.value)}.{new}") for each in uses]
    yield edits + [Replace(source, each, new) for name, each in methods(cls).items() if name == old]


@rewrite
def module_for_function(fault: Fault, scope: Scope) -> Edits:
    """`self.skip = lambda x: x` becomes `nn.Identity()`, and a plain list of modules an `nn.ModuleList`."""
    source, cls, node = fault.source, owner(scope), missing_attribute(fault)
    if not (cls and node and self_attribute(node)) or isinstance(scope.module, nn.Sequential):
        return
    values = [each.value for each in assignments(cls, ast.unparse(node))]
    if fault.topic == "modules.function-attribute":
        options = origins(cls, ast.unparse(node))
        yield [
            Replace(source, each, spelled(source, "torch.nn.Identity()"))
            for each in options
            if _is_identity(each, scope)
        ]
    elif fault.topic == "modules.list-of-modules" and isinstance(scope.value(node), list):
        wrapper = spelled(source, "torch.nn.ModuleList")
        yield [Replace(source, each, f"{wrapper}({code(source, each)})") for each in values]


def _is_identity(node: ast.expr, scope: Scope) -> bool:
    named = scope.evidence.subject.sources.definition(scope.value(node))
    match named.node if named else node:
        case (
            ast.Lambda(arguments, ast.Name(name))
            | ast.FunctionDef(args=arguments, body=[ast.Return(ast.Name(name))])
        ):
            return [each.arg for each in arguments.args] == [name]
    return False


@rewrite
def make_module_once(fault: Fault, scope: Scope) -> Edits:
    """A module without state that `forward` makes from constants is made in `__init__`."""
    source, cls = fault.source, owner(scope)
    if fault.topic != "modules.created-in-forward" or not cls or isinstance(scope.module, nn.Sequential):
        return
    for node in near(fault):
        made = scope.seen(node).values
        if (
            not (isinstance(node, ast.Call) and made and isinstance(made[0], nn.Module))
            or made[0].state_dict()
        ):
            continue
        attributes = list(filter(None, map(self_attribute, ast.walk(node))))
        local = {each.id for each in reads(node)} & scope.definition.local_names - {"self"}
        name = snake_case(type(made[0]).__name__)
        earlier = [
            each
            for each in ast.walk(cls)
            if isinstance(each, ast.Call) and ast.dump(each.func) == ast.dump(node.func)
        ]
        name += f"_{earlier.index(node) + 1}" if len(earlier) > 1 else ""
        settled = all(is_set_only_at_first(source, each) and each != "training" for each in attributes)
        if (
            not local
            and settled
            and not hasattr(scope.module, name)
            and name not in map(self_attribute, ast.walk(cls))
        ):
            yield [
                in_constructor(source, cls, f"self.{name} = {code(source, node)}"),
                Replace(source, node, f"self.{name}"),
            ]
