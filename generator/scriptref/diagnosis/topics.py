"""Name a fault's topic from the live values, where the compiler's words fit several."""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import FunctionType
from typing import Any

import torch
from torch import nn

from scriptref.diagnosis.drafts import is_in_draft
from scriptref.diagnosis.faults import Fault, FaultStage
from scriptref.text import with_article
from scriptref.usercode.evidence import UNKNOWN, Scope
from scriptref.usercode.sources import own_expressions, self_attribute
from scriptref.usercode.subjects import UserModel
from scriptref.usercode.value_types import TENSOR

Named = tuple[str, str]
"""A topic, and a sentence about this case of it."""

_LIBRARIES = {
    "numpy": "libraries.numpy",
    "random": "libraries.random",
    "einops": "libraries.einops",
    "logging": "libraries.logging",
    "torch.distributions": "libraries.distributions",
    "torch.utils.checkpoint": "libraries.checkpoint",
    "torch.autograd.variable": "libraries.variable",
}
_MISCOUNTS = {"unknown_keyword": "there is no keyword `{}`", "missing_argument": "`{}` is missing"}
_REASONS = 3


def with_topic(fault: Fault, subject: UserModel) -> Fault:
    if fault.topic:
        return fault
    called = _called_module(fault, fault.scope) if fault.scope else None
    if called is not None and (moved := dunder_call(called, fault.stage, subject)):
        return moved
    causes = _in_function(fault, fault.scope) if fault.scope else _in_constructor(fault)
    topic, message = next(causes, (None, _in_own_words(fault)))
    if fault.scope and is_idle_property(fault.scope):
        name = fault.scope.definition.node.name
        topic, message = "modules.property", f"the property `{name}` is compiled, though unused: {message}"
    return replace(fault, topic=topic, message=message)


def _in_own_words(fault: Fault) -> str:
    """The compiler's message may not say what it is about, or be about a library's code."""
    place, calls = fault.error and fault.error.location, _calls(fault) if fault.scope else []
    if place and place.in_library and len(calls) == 1:
        return f"in the code behind `{ast.unparse(calls[0].func)}`: {_condensed(fault)}"
    if isinstance(fault.node, ast.Name | ast.Attribute):
        written = f"`{ast.unparse(fault.node)}`"
        if cause := fault.cause("not_a_value"):
            return f"{written} is {with_article(cause.found)}, which can't be used as a value"
        if (cause := fault.cause("no_member")) and cause.name == "__call__":
            return f"{written} holds {with_article(cause.found)} as a plain object, which can't be called"
    return _condensed(fault)


def _condensed(fault: Fault) -> str:
    """A failed call complains once for each overload. This says once what each argument should be."""
    if not fault.cause("no_overload"):
        return re.sub(r" [Aa]t(?: File \"<draft.*)?$", "", fault.message)
    wanted: dict[tuple[str, str], dict[str, None]] = {}
    for each in fault.causes:
        if each.kind == "wrong_argument":
            wanted.setdefault((each.name, each.found), {})[each.wanted] = None
    reasons = [_MISCOUNTS[each.kind].format(each.name) for each in fault.causes if each.kind in _MISCOUNTS]
    reasons += [
        f"`{name}` takes {' or '.join(types)}, not {found}" for (name, found), types in wanted.items()
    ]
    return f"no overload fits: {'; '.join(reasons[:_REASONS])}" if reasons else fault.message


def is_idle_property(scope: Scope) -> bool:
    """Whether this is a module's property that none of the functions that Python ran makes use of."""
    name = scope.definition.node.name
    used = (each for function in scope.evidence.called for each in ast.walk(function.node))
    return (
        bool(scope.evidence.called)
        and isinstance(getattr(type(scope.module), name, None), property)
        and not any(isinstance(each, ast.Attribute) and each.attr == name for each in used)
    )


def dunder_call(module: nn.Module, stage: FaultStage, subject: UserModel) -> Fault | None:
    """The fault of a module that defines `__call__`."""
    if not (found := subject.sources.definition(type(module).__call__)):
        return None
    message = f"{type(module).__name__} defines `__call__`, and TorchScript only ever calls `forward`"
    return Fault(stage, found.source, found.node, message, module=module, topic="modules.dunder-call")


def _calls(fault: Fault) -> list[ast.Call]:
    """The call whose callee is at fault. For an error that gave no column, each call of its statement."""
    if isinstance(fault.node, ast.stmt):
        calls = [each for each in own_expressions(fault.node) if isinstance(each, ast.Call)]
        return calls if fault.error and not any(map(is_in_draft, fault.error.places)) else []
    call = fault.source.around(fault.node, ast.Call)
    return [call] if call and fault.node in (call, *ast.walk(call.func)) else []


def _called_module(fault: Fault, scope: Scope) -> nn.Module | None:
    callees = (each for call in _calls(fault) for each in scope.values(call.func))
    return next((each for each in callees if getattr(type(each), "forward", None) is nn.Module.forward), None)


def missing_attribute(fault: Fault) -> ast.Attribute | None:
    """The attribute of a module that the compiler couldn't find."""
    lacking = fault.cause("no_attribute", "new_attribute")
    nodes = [*ast.walk(fault.node), *own_expressions(fault.statement)] if lacking else []
    return next(
        (each for each in nodes if isinstance(each, ast.Attribute) and lacking and each.attr == lacking.name),
        None,
    )


def _in_constructor(fault: Fault) -> Iterator[Named]:
    module = fault.module
    if module is None:
        return
    name = type(module).__name__
    if any(each.wanted == "IntList" for each in fault.causes):
        yield "modules.constructor-argument", f"{name} keeps an int where its code needs a tuple of sizes"
    if fault.cause("normalising_hook"):
        yield "modules.weight-norm", f"this {name} is normalised by a hook, which can't be compiled"
    if numbers := ints_for_floats(fault):
        given = ", ".join(f"{key}={value}" for key, value in numbers.items())
        yield "modules.int-for-float", f"{name} is built with the int {given}, where its code needs a float"


def constructor_parameters(cls: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(cls.__init__).parameters


def ints_for_floats(fault: Fault) -> dict[str, int]:
    """The attributes of a library's module that hold an int, and that its constructor declares as floats."""
    if not any("float" in each.wanted and each.has_found("int") for each in fault.causes):
        return {}
    parameters = constructor_parameters(type(fault.module))
    floats = [key for key, each in parameters.items() if re.search("float|ratio", str(each.annotation))]
    return {key: value for key in floats if type(value := getattr(fault.module, key, None)) is int}


def _in_function(fault: Fault, scope: Scope) -> Iterator[Named]:
    if attribute := missing_attribute(fault):
        yield from _of_attribute(attribute, scope)
    kind = fault.cause("python_value")
    if kind and kind.found and isinstance(fault.node, ast.Name | ast.Attribute):
        yield (
            "functions.global-value",
            f"`{ast.unparse(fault.node)}` is {with_article(kind.found)} from outside the function",
        )
    starred = (each for each in ast.walk(fault.statement) if isinstance(each, ast.Starred))
    stars = [each for each in starred if fault.node in (*fault.source.outwards(each), each.value)]
    spread = stars and isinstance(fault.source.parents[stars[0]], ast.Call)
    if fault.cause("unknown_length") and spread:
        yield "functions.star-argument", f"the length of `{ast.unparse(stars[0])}` isn't known when compiling"
    if (lacking := fault.cause("undefined_name")) and _exists_nowhere(lacking.name, scope):
        yield "functions.missing-name", f"`{lacking.name}` isn't defined, in Python either"
    if is_static_forward(scope) and fault.has_found(type(scope.module).__name__):
        yield "modules.static-method", "`forward` is static, so its first parameter is given the module"
    if (bare := fault.cause("unknown_type")) and bare.name in ("list", "dict", "tuple"):
        yield "types.bare-container", f"the annotation doesn't say what the {bare.name} holds"
    if fault.has_found("type") and "__class__" in ast.unparse(fault.statement):
        yield "types.type-as-value", "`__class__` exists only in Python"
    match fault.node:
        case ast.AugAssign(ast.Name(name)) if fault.stage == "result" and {TENSOR} < scope.variable_types(
            name
        ):
            yield (
                "types.sum-from-zero",
                f"`{name}` starts as a number, so scripted it stays one, and not a tensor",
            )
        case ast.Attribute(owner, name) if fault.cause("python_value") and isinstance(
            scope.value(owner), type
        ):
            if issubclass(scope.value(owner), nn.Module):
                written = ast.unparse(fault.node)
                yield (
                    "modules.through-class",
                    f"`{written}` goes through a module's class, and only `self.{name}` can be compiled",
                )
    if _is_about_a_local_optional(fault, scope):
        yield "types.optional-not-refined", _condensed(fault)
    yield from _of_container(fault, scope)
    for around in fault.source.outwards(fault.node):
        match around:
            case ast.Call(ast.Name("isinstance"), [_, classes]) if fault.node in ast.walk(classes):
                yield "types.isinstance", f"`isinstance` can't test for `{ast.unparse(classes)}`"
            case ast.Call(ast.Name("super")):
                yield "modules.super", "`super()` can't be compiled"
    for call in _calls(fault):
        yield from _of_call(call, scope)


def _is_about_a_local_optional(fault: Fault, scope: Scope) -> bool:
    """The compiler's words are the same for an Optional attribute, which takes another fix."""
    if scope.module is None or not any(
        each.kind == "wrong_argument" and each.found.startswith("Optional") for each in fault.causes
    ):
        return False
    declared = getattr(type(scope.module), "__annotations__", {})
    names = [name for name in map(self_attribute, own_expressions(fault.statement)) if name]
    is_comparison = any(isinstance(each, ast.Compare | ast.UnaryOp) for each in ast.walk(fault.node))
    return (
        bool(names)
        and not is_comparison
        and not any(re.search("Optional|None", str(declared.get(each, ""))) for each in names)
    )


def _of_container(fault: Fault, scope: Scope) -> Iterator[Named]:
    if fault.cause("variable_index") or fault.has_found("ParameterList"):
        for each in ast.walk(next(iter(_calls(fault)), fault.node)):
            value, written = scope.value(each), f"`{ast.unparse(each)}`"
            if isinstance(value, nn.ParameterList):
                yield "modules.parameter-list", f"{written} is compiled as a module, and not as a list"
            elif isinstance(value, nn.ModuleList | nn.Sequential):
                yield "modules.index-by-variable", f"{written} can be indexed only by an integer literal"


def _exists_nowhere(name: str, scope: Scope) -> bool:
    return name not in scope.definition.local_names and scope.value(ast.Name(name)) is UNKNOWN


def is_static_forward(scope: Scope) -> bool:
    definition = scope.definition
    return definition.node.name == "forward" and scope.module is not None and not definition.self_name


def _of_call(call: ast.Call, scope: Scope) -> Iterator[Named]:
    written = ast.unparse(call.func)
    if written == "isinstance" and ast.unparse(call.args[-1]).startswith(("numbers.", "collections.")):
        yield "types.isinstance", f"`isinstance` can't test for `{ast.unparse(call.args[-1])}`"
    if written.startswith("super("):
        yield "modules.super", "`super()` can't be compiled"
    for callee in scope.values(call.func) + scope.values(getattr(call.func, "func", call.func)):
        if inspect.ismethod(callee) and getattr(nn.Module, callee.__name__, None) is callee.__func__:
            yield "modules.python-method", f"`{written}` is a method of nn.Module that exists only in Python"
        if isinstance(callee, type) and issubclass(callee, nn.Module):
            yield (
                "modules.created-in-forward",
                f"{with_article(callee.__name__)} is made each time this line runs",
            )
        if is_legacy_constructor(callee):
            yield "libraries.legacy-constructor", f"`{written}` is a legacy constructor of tensors"
        home = _home(callee)
        if isinstance(callee, type) and issubclass(callee, torch.distributions.Distribution):
            home = "torch.distributions"
        for package, topic in _LIBRARIES.items():
            if f"{home}.".startswith(f"{package}."):
                yield topic, f"`{written}` is from {package}, which TorchScript can't compile"


def is_legacy_constructor(callee: object) -> bool:
    return callee is torch.Tensor or type(callee) is type(torch.FloatTensor)


def _home(value: object) -> str:
    owner = getattr(value, "__self__", value)
    return str(getattr(value, "__module__", None) or type(owner).__module__)


def _of_attribute(node: ast.Attribute, scope: Scope) -> Iterator[Named]:
    owner, name, written = scope.value(node.value), node.attr, f"`{ast.unparse(node)}`"
    if not isinstance(owner, nn.Module):
        return
    value, cls = scope.value(node), type(owner).__name__
    if name.startswith("__") and not name.endswith("__"):
        yield "modules.private-name", f"Python mangles the name of {written}, and the compiler doesn't"
    elif hasattr(nn.Module(), name):
        yield "modules.python-method", f"{written} is a part of nn.Module that exists only in Python"
    elif value is UNKNOWN and not hasattr(type(owner), name):
        stores = (each for each in ast.walk(scope.definition.node) if isinstance(each, ast.Attribute))
        if any(each.attr == name and isinstance(each.ctx, ast.Store) for each in stores):
            yield "modules.attribute-set-in-forward", f"{written} is first set here, and not in `__init__`"
        else:
            yield "modules.missing-attribute", f"{written} doesn't exist in this configuration of {cls}"
    elif name not in vars(owner):
        if not callable(value) and value is not UNKNOWN:
            yield "modules.class-attribute", f"{written} belongs to the class {cls}, not to the module"
    elif _home(type(value)).partition(".")[0] == "numpy":
        yield "modules.numpy-attribute", f"{written} holds a numpy.{type(value).__name__}"
    elif isinstance(value, list | tuple | dict) and not value:
        yield (
            "modules.empty-list-attribute",
            f"{written} is an empty {type(value).__name__}, so it has no type",
        )
    elif holds_modules(value):
        yield "modules.list-of-modules", f"{written} is a plain {type(value).__name__} of modules"
    elif isinstance(value, FunctionType) or inspect.ismethod(value):
        yield "modules.function-attribute", f"{written} holds `{value.__name__}`, which can't be compiled"
    else:
        yield (
            "modules.attribute-type",
            f"{written} holds {with_article(type(value).__name__)}, which has no script type",
        )


def holds_modules(value: object) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return any(isinstance(item, nn.Module) or holds_modules(item) for item in items)
