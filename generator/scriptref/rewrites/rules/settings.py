"""Values that a module reads from a configuration object, which has no script type."""

import argparse
import ast
import dataclasses

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.topics import missing_attribute
from scriptref.rewrites.editor.edits import (
    Replace,
)
from scriptref.rewrites.registry import Mend, Mends, rewrite
from scriptref.rewrites.rules.constants import is_constant
from scriptref.rewrites.safety import (
    is_settled,
    is_unused_attribute,
    later_stores,
    new_attribute,
)
from scriptref.rewrites.snippets import (
    code,
    in_constructor,
)
from scriptref.rewrites.structure import (
    assignments,
    can_precede,
    choices_before,
    methods,
    owner,
)
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import (
    UserFile,
    self_attribute,
)


@rewrite("modules.attribute-type")
def copy_setting(fault: Fault, scope: Scope) -> Mends:
    """`self.config.depth` becomes `self.depth`, which `__init__` copies from there."""
    source, cls, holder = fault.source, owner(scope), missing_attribute(fault)
    if fault.topic != "modules.attribute-type" or not cls or not holder or not self_attribute(holder):
        return
    constructor, read = methods(cls).get("__init__"), source.parents[holder]
    field = _field(read)
    if not constructor or not field or not isinstance(read, ast.expr) or not is_constant(scope.value(read)):
        return
    # A schedule sets `cfg.temperature`, and a dict's entry is changed by its key.
    if scope.evidence.project.stores([], field) or not is_settled(scope, holder.attr):
        return
    if not _is_always_there(read, scope.value(holder), cls, source):
        return
    for name in (field, f"{holder.attr}_{field}"):
        copies = [ast.unparse(each.value) for each in assignments(cls, f"self.{name}")]
        assumes, use = new_attribute(name, ast.unparse(read)), Replace(source, read, f"self.{name}")
        if copies == [ast.unparse(read)] and hasattr(scope.module, name) and not later_stores(scope, name):
            yield Mend([use], assumes)
        elif is_unused_attribute(scope, name):
            yield Mend([in_constructor(source, cls, f"self.{name} = {code(source, read)}"), use], assumes)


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
