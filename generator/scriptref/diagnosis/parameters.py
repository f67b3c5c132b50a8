"""Parameters that the compiler takes for tensors, and that are given something else."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import FunctionType, GeneratorType, MethodType
from typing import Any

import torch

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.topics import is_static_forward
from scriptref.script.causes import Cause
from scriptref.script.errors import CompilerError
from scriptref.script.types import Type
from scriptref.text import with_article
from scriptref.usercode.evidence import UNKNOWN, Scope
from scriptref.usercode.sources import UserFunction, bound_names, reads
from scriptref.usercode.value_types import MODULE, NONE, TENSOR, is_writable, join, type_of


@dataclass(frozen=True, slots=True)
class Mistyped:
    """`type` is what the parameter was seen to hold, its default included."""

    parameter: ast.arg
    type: Type
    topic: str
    message: str


def mistyped(scope: Scope) -> Iterator[Mistyped]:
    definition = scope.definition
    if any("->" in comment for comment in definition.type_comments) or is_autograd(definition):
        return
    for parameter in definition.parameters[bool(definition.self_name) :]:
        name, default = parameter.arg, definition.default(parameter)
        value = UNKNOWN if default is None else scope.value(default)
        types = scope.seen(parameter).types | (set() if value is UNKNOWN else {type_of(value)})
        found = join(types)
        if parameter.annotation:
            written = ast.unparse(parameter.annotation)
            if scope.value(parameter.annotation) is torch.autograd.Variable:
                message = f"`{name}` is declared as {written}, which is no script type"
                yield Mistyped(parameter, join([TENSOR, *types]), "libraries.variable", message)
            elif value is None and re.fullmatch(r"(\w+\.)*([A-Z][a-z]+)?Tensor", written):
                message = f"`{name}` defaults to None, but is declared as {written}"
                yield Mistyped(parameter, Type("Optional", (TENSOR,)), "types.none-default", message)
        elif types and found != TENSOR:
            classes = scope.seen(parameter).classes
            held = (
                str(found)
                if is_writable(found)
                else " or ".join(sorted(with_article(each.__name__) for each in classes))
            )
            if MODULE in types or classes & {FunctionType, MethodType}:
                topic = "modules.as-value" if MODULE in types else "functions.as-value"
                does = f"it is given {held}"
            elif GeneratorType in classes:
                topic, does = "control.generator", f"it is given {held}"
            elif value is None:
                topic, does = "types.none-default", "it defaults to None"
            elif value is UNKNOWN:
                topic, does = "types.unannotated-parameter", f"it is given {held}"
            else:
                topic, does = "types.default-value", f"it defaults to {ast.unparse(default or parameter)}"
            message = f"`{name}` has no annotation, so it is taken for a Tensor, but {does}"
            yield Mistyped(parameter, found, topic, message)


def is_autograd(definition: UserFunction) -> bool:
    """The methods of an `autograd.Function` are never compiled."""
    return [each.arg for each in definition.parameters if each.arg != "cls"][:1] == ["ctx"]


def declared_type(found: Type, parameter: ast.arg, scope: Scope) -> Type | None:
    """What to annotate with. A parameter that was only ever None is typed by what takes its place."""
    if found == NONE:
        later = join(scope.variable_types(parameter.arg) - {NONE} or _alternatives(parameter.arg, scope))
        if is_writable(later):
            return Type("Optional", (later,))
        if _is_dict_of_tensors(parameter.arg, scope):
            return Type("Optional", (Type("Dict", (Type("str"), TENSOR)),))
        return Type("Optional", (TENSOR,)) if may_be_tensor(parameter.arg, scope) else None
    return found if is_writable(found) else None


def _is_dict_of_tensors(name: str, scope: Scope) -> bool:
    """Whether it is looked up by strings, for values that are only passed on or kept, as weights are."""
    parents = scope.definition.source.parents
    lookups: list[tuple[ast.AST, ast.expr]] = []
    for use in (parents[each] for each in reads(scope.definition.node) if each.id == name):
        match use, parents[use]:
            case (ast.Subscript(slice=key), _):
                lookups.append((use, key))
            case (ast.Attribute(attr="get"), ast.Call(args=[key]) as call):
                lookups.append((call, key))

    def is_tensor(value: ast.AST) -> bool:
        holder = parents[parents[value]] if isinstance(parents[value], ast.Tuple) else parents[value]
        if isinstance(holder, ast.Assign):
            return all(scope.variable_types(each) <= {TENSOR, NONE} for each in bound_names(holder))
        return isinstance(holder, ast.Call | ast.keyword)

    return bool(lookups) and all(scope.type(key) == Type("str") and is_tensor(each) for each, key in lookups)


def may_be_tensor(name: str, scope: Scope) -> bool:
    """Whether no use of a variable speaks against that."""
    for read in reads(scope.definition.node):
        match scope.definition.source.parents[read] if read.id == name else None:
            case ast.Attribute(attr=method) if not hasattr(torch.Tensor, method):
                return False
            case ast.Call(function) if function is read or ast.unparse(function) == "range":
                return False
            case (
                ast.Subscript(slice=ast.Constant(str()))
                | ast.Compare(ops=[ast.In() | ast.NotIn()])
                | ast.Starred()
            ):
                return False
    return True


def _alternatives(name: str, scope: Scope) -> set[Type]:
    """The types of `name or other` and of `other if name is None else name`."""
    types = set()
    for node in ast.walk(scope.definition.node):
        match node:
            case ast.BoolOp(ast.Or(), [ast.Name(used), *_]) | ast.IfExp(body=ast.Name(used)) if used == name:
                types |= scope.seen(node).types
            case ast.IfExp(orelse=ast.Name(used)) if used == name:
                types |= scope.seen(node).types
    return types - {NONE}


def loosely_declared(scope: Scope, error: CompilerError) -> Iterator[Mistyped]:
    """The parameters that are declared `Any` or a bare container, if the error names that annotation."""
    for each in scope.definition.parameters:
        found, declared = scope.type(each), scope.value(each.annotation or each)
        if not any(declared is loose for loose in (Any, list, dict, tuple)):
            continue
        name, topic = ("Any", "types.any") if declared is Any else (declared.__name__, "types.bare-container")
        is_named = any(name in (cause.name, cause.wanted) or cause.has_found(name) for cause in error.causes)
        if is_named and is_writable(found) and found != NONE:
            yield Mistyped(each, found, topic, f"`{each.arg}` is declared {name}, but is used as {found}")


def refused_argument(fault: Fault) -> Cause | None:
    """The argument that a parameter refuses only because it has no annotation."""
    refused = (each for each in fault.causes if each.kind == "wrong_argument" and each.inferred)
    return next((each for each in refused if each.wanted == "Tensor"), None)


def at_declaration(fault: Fault, scope: Scope) -> Fault | None:
    """The fault of a call that didn't run, moved to the unannotated parameter that refuses its argument."""
    if not isinstance(fault.node, ast.Call) or not (refused := refused_argument(fault)):
        return None
    for callee in [] if is_static_forward(scope) else scope.callees(fault.node):
        inner = Scope(scope.evidence, callee)
        for each in callee.parameters:
            if each.arg == refused.name and not each.annotation and not inner.seen(each).times:
                message = f"`{each.arg}` has no annotation, so it is taken for a Tensor, "
                message += f"but it is given {refused.found}"
                return replace(
                    fault,
                    source=callee.source,
                    node=each,
                    message=message,
                    scope=inner,
                    topic="types.unannotated-parameter",
                )
    return None
