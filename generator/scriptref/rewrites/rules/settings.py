"""Values that a module reads from a configuration object, which has no script type."""

import argparse
import ast
import dataclasses

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.topics import missing_attribute
from scriptref.rewrites.editor.edits import Replace
from scriptref.rewrites.rules.branches import choices_before
from scriptref.rewrites.rules.constants import is_constant
from scriptref.rewrites.snippets import (
    Edits,
    assignments,
    can_precede,
    code,
    in_constructor,
    is_settled_by,
    methods,
    owner,
    rewrite,
    self_attribute,
)
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import UserFile


@rewrite
def copy_setting(fault: Fault, scope: Scope) -> Edits:
    """`self.config.depth` becomes `self.depth`, which `__init__` copies from there."""
    source, cls, holder = fault.source, owner(scope), missing_attribute(fault)
    if fault.topic != "modules.attribute-type" or not cls or not holder or not self_attribute(holder):
        return
    constructor, read = methods(cls).get("__init__"), source.parents[holder]
    field = _field(read)
    if not constructor or not field or not isinstance(read, ast.expr) or not is_constant(scope.value(read)):
        return
    is_changed = any(
        _field(each) == field
        and not isinstance(getattr(each, "ctx", None), ast.Load)
        and not self_attribute(each)
        for each in source.parents
    )
    if is_changed or not is_settled_by(source, constructor, holder.attr):
        return
    if not _is_always_there(read, scope.value(holder), cls, source):
        return
    for name in (field, f"{holder.attr}_{field}"):
        copies = [ast.unparse(each.value) for each in assignments(cls, f"self.{name}")]
        if copies == [ast.unparse(read)] and hasattr(scope.module, name):
            yield [Replace(source, read, f"self.{name}")]
        elif not hasattr(scope.module, name) and not any(map(self_attribute, source.attributes[name])):
            copy = in_constructor(source, cls, f"self.{name} = {code(source, read)}")
            yield [copy, Replace(source, read, f"self.{name}")]


def _field(node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str(name))) if name.isidentifier():
            return name
    return None


def _is_always_there(read: ast.expr, holder: object, cls: ast.ClassDef, source: UserFile) -> bool:
    """Another configuration may lack a field that only a branch reads, and `__init__` must not fail on it."""
    if dataclasses.is_dataclass(holder) or isinstance(holder, argparse.Namespace):
        return True
    same = (each for each in ast.walk(cls) if _field(each) and ast.dump(each) == ast.dump(read))
    return any(can_precede(source, each) and not choices_before(source, each) for each in same)
