"""The questions that a row's `when` can ask about the code in its holes."""

import ast
import enum
import inspect
import re
import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import torch
from torch import nn

from scriptref.backend import compiler_state
from scriptref.usercode.evidence import UNKNOWN, function_behind
from scriptref.usercode.fragments import Fragment, assigned_once, assigned_value
from scriptref.usercode.loose_patterns import named_object

C = TypeVar("C", bound=Callable[..., object])

NAMES: dict[str, Any] = {"torch": torch, "enum": enum, "re": re}
"""What a `when` has in scope, beside its holes."""

_CASTS = {"to", "type", "type_as", "float", "double", "half", "long", "int", "sum", "any", "all", "nonzero"}
_LIST_CHANGES = {"append", "extend", "insert", "pop", "remove", "clear", "reverse", "sort"}


def _offered(function: C) -> C:
    NAMES[function.__name__] = function
    return function


def _consumers(part: Fragment) -> list[Fragment]:
    """The part where its value is used: itself, or the reads of the variable that it is put in."""
    match part.parent:
        case ast.Assign([ast.Name(name) as target]) | ast.AnnAssign(ast.Name(name) as target):
            if len(part.scope.definition.bindings.get(name, ())) == 1:
                return [Fragment(each, part.scope) for each in Fragment(target, part.scope).uses]
    return [part]


def _is_tested(part: Fragment) -> bool:
    match part.parent:
        case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test):
            return test is part.node
        case ast.comprehension(ifs=tests):
            return part.node in tests
        case ast.UnaryOp(ast.Not()) | ast.Call(ast.Name("bool")):
            return True
        case ast.BoolOp():
            return is_only_tested(Fragment(part.parent, part.scope))
    return False


@_offered
def is_only_tested(part: Fragment) -> bool:
    """Whether nothing but its truth is used."""
    return all(map(_is_tested, _consumers(part)))


@_offered
def is_tested(part: Fragment) -> bool:
    """Whether its truth is used anywhere."""
    return any(_is_tested(each) or isinstance(each.parent, ast.BoolOp) for each in _consumers(part))


@_offered
def dtype_matters(part: Fragment) -> bool:
    """False if each use of this tensor converts it, counts it, or multiplies a tensor of floats by it."""

    def is_converted(use: Fragment) -> bool:
        match use.parent:
            case ast.Attribute(_, method):
                return method in _CASTS
            case ast.BinOp(left, ast.Mult(), right):
                other = Fragment(right if left is use.node else left, use.scope)
                return any(each.is_floating_point for each in other.dtypes)
        return False

    return not all(map(is_converted, _consumers(part)))


@_offered
def is_in_error(part: Fragment) -> bool:
    """Whether it only goes into the text of an error."""
    source = part.scope.definition.source
    return all(isinstance(source.statement(each.node), ast.Raise | ast.Assert) for each in _consumers(part))


@_offered
def is_examined(text: Fragment) -> bool:
    """Whether a string is compared, measured, looked up or taken apart, and not only passed on."""

    def examines(node: ast.AST) -> bool:
        match node:
            case ast.Compare() | ast.Subscript() | ast.Attribute() | ast.Call(ast.Name("len")):
                return True
            case ast.Call(ast.Attribute(_, method)):
                return method in ("get", "index", "count", "startswith", "endswith")
        return False

    return any(examines(each.parent) for each in _consumers(text))


def _origin(part: Fragment) -> ast.AST:
    return assigned_once(part.node, part.scope) or part.node


@_offered
def is_literal(part: Fragment) -> bool:
    return isinstance(_origin(part), ast.Constant)


@_offered
def are_alike(first: Fragment, second: Fragment) -> bool:
    """Whether they are the same code."""
    return ast.dump(first.node) == ast.dump(second.node)


@_offered
def is_global(part: Fragment) -> bool:
    return part.name is not None and part.name not in part.scope.definition.local_names


@_offered
def comes_from(part: Fragment, *names: str) -> bool:
    """Whether it is the result of a function or a method of one of these names."""
    origin = _origin(part)
    return isinstance(origin, ast.Call) and ast.unparse(origin.func).rpartition(".")[2] in names


@_offered
def may_be_rounded(part: Fragment) -> bool:
    """Whether it holds Python floats, other than constants that a float32 has exactly."""
    if not any("float" in each for each in part.types):
        return False
    if (value := part.scope.value(_origin(part))) is not UNKNOWN:
        with suppress(TypeError, ValueError):
            exact = torch.tensor(value, dtype=torch.float64).nan_to_num(0.0, 0.0, 0.0)
            return not exact.equal(exact.float().double())
    return True


@_offered
def is_view(index: Fragment) -> bool:
    """Whether this index gives a view of a tensor: it has only ints, slices, `None` and `...`."""
    return all(
        isinstance(each.node, ast.Slice) or (each.classes and each.classes <= {int, type(None), type(...)})
        for each in index.items
    )


@_offered
def follows_a_wide_mask(index: Fragment) -> bool:
    """Whether an int, a slice or `None` comes after a mask that has several dimensions."""
    items = index.items
    masks = [at for at, each in enumerate(items) if torch.bool in each.dtypes and max(each.ranks) > 1]
    after = items[masks[0] + 1 :] if masks else []
    return any(not each.dtypes and ast.unparse(each.node) not in (":", "...") for each in after)


@_offered
def fields(text: Fragment) -> list[str]:
    """What stands between the braces of a format string."""
    found = []
    for each in text.values:
        with suppress(TypeError, ValueError):
            pieces = string.Formatter().parse(each)
            found += [
                name + f"!{conversion}" * bool(conversion) + f":{form}" * bool(form)
                for _, name, form, conversion in pieces
                if name is not None
            ]
    return found


@_offered
def tested(classes: Fragment) -> tuple[type, ...]:
    """The classes in the second argument of `isinstance`."""
    values = (value for each in classes.items for value in each.values)
    flat = (each for value in values for each in (value if isinstance(value, tuple) else [value]))
    return tuple(each for each in flat if isinstance(each, type))


@_offered
def is_hidden(module: Fragment, name: Fragment) -> bool:
    """Whether a module has an attribute of this name that the compiler drops for want of a type."""
    return any(
        not callable(value := vars(owner)[each]) and not compiler_state.has_script_type(value)
        for owner in module.values
        for each in name.values
        if isinstance(owner, nn.Module)
        and each in vars(owner)
        and each not in getattr(owner, "__annotations__", ())
    )


@_offered
def runs(callee: Fragment, name: str = "torch.nn.Module", **settings: object) -> list[nn.Module]:
    """The modules of the class `name`, and with these attributes, that this call runs.

    Those under a module of the user's own are left out, since its `forward` has the calls of them.
    """

    def reached(module: nn.Module) -> Iterator[nn.Module]:
        yield module
        if not callee.scope.evidence.subject.sources.definition(function_behind(module)):
            for child in module.children():
                yield from reached(child)

    cls = named_object(name)
    return [
        each
        for value in callee.values
        if isinstance(value, nn.Module) and isinstance(cls, type)
        for each in reached(value)
        if isinstance(each, cls) and all(getattr(each, key, v) == v for key, v in settings.items())
    ]


@_offered
def passed(call: Fragment) -> Iterator[tuple[Fragment, str]]:
    """Each argument of a call of the user's own function, with the annotation of its parameter."""
    assert isinstance(call.node, ast.Call)
    for callee in call.scope.callees(call.node):
        parameters = [each for each in callee.parameters if each.arg != callee.self_name]
        given = dict(zip((each.arg for each in parameters), call.node.args, strict=False))
        given |= {each.arg: each.value for each in call.node.keywords if each.arg}
        for parameter in parameters:
            if parameter.annotation and parameter.arg in given:
                yield Fragment(given[parameter.arg], call.scope), ast.unparse(parameter.annotation)


@_offered
def is_wrapping(decorator: Fragment) -> bool:
    """Whether a decorator from outside torch puts a wrapper made with `functools.wraps` around a function."""
    function = decorator.scope.value(getattr(decorator.node, "func", decorator.node))
    if str(getattr(function, "__module__", "")).partition(".")[0] in ("torch", "functools", "builtins"):
        return False
    with suppress(OSError, TypeError):
        return bool(re.search(r"\b(wraps|update_wrapper)\(", inspect.getsource(function)))
    return False


@_offered
def is_made_by(decorator: Fragment, *classes: type) -> bool:
    """Whether a decorator is one of these classes, called or not, or an instance of one."""
    value = decorator.scope.value(getattr(decorator.node, "func", decorator.node))
    return issubclass(value if isinstance(value, type) else type(value), classes)


def _parameter(part: Fragment) -> ast.arg | None:
    """The parameter that a variable is, unless an assignment has replaced it by then."""
    definition, line = part.scope.definition, getattr(part.node, "lineno", 0)
    for each in definition.bindings.get(part.name or "", ()):
        if (value := assigned_value(each, part.scope)) and (value.end_lineno or 0) < line:
            return None
    return next((each for each in definition.parameters if each.arg == part.name), None)


@_offered
def is_input(part: Fragment) -> bool:
    """Whether it is a parameter of what Python calls: the subject's function, or an exported method."""
    subject, definition = part.scope.evidence.subject, part.scope.definition
    entry = subject.sources.definition(getattr(subject.model, "forward", subject.model))
    is_exported = any(part.scope.value(each) is torch.jit.export for each in definition.node.decorator_list)
    return bool(_parameter(part)) and (is_exported or (entry is not None and entry.node is definition.node))


@_offered
def is_shared(part: Fragment) -> bool:
    """Whether the value of a variable has another name too, here or in the caller."""
    bindings = part.scope.definition.bindings.get(part.name or "", ())
    values = (Fragment(value, part.scope) for each in bindings if (value := assigned_value(each, part.scope)))
    return (
        bool(_parameter(part))
        or any(isinstance(each.node, ast.Name | ast.Attribute) for each in values)
        or any(isinstance(Fragment(each, part.scope).parent, ast.Assign) for each in part.uses)
    )


@_offered
def is_changed_and_not_read(target: Fragment) -> bool:
    """Whether, after this statement, the list in a variable is changed again and never read."""
    source, statement = target.scope.definition.source, target.parent
    loop = next((each for each in source.outwards(statement) if isinstance(each, ast.For | ast.While)), None)
    after = loop.lineno if loop else getattr(statement, "end_lineno", 0)

    def is_change(name: ast.Name) -> bool:
        match source.parents[name]:
            case ast.AugAssign(changed):
                return changed is name
            case ast.Subscript(changed, _, ast.Store()):
                return changed is name
            case ast.Attribute(_, method):
                return method in _LIST_CHANGES
        return False

    names = (each for each in ast.walk(target.scope.definition.node) if isinstance(each, ast.Name))
    later = [each for each in names if each.id == target.name and each.lineno > after]
    return bool(later) and all(map(is_change, later))
