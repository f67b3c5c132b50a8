"""Warn of the catalog's traps, where what was seen of the user's code shows that they apply."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from scriptref.config.rows import parse_pattern
from scriptref.config.trap_patterns import TrapPattern
from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.traps.conditions import NAMES
from scriptref.errors import InputError
from scriptref.usercode.evidence import Scope
from scriptref.usercode.fragments import Fragment
from scriptref.usercode.loose_patterns import Filled, LoosePattern, dotted_name, named_object

_DECORATOR = "@"
_LONGEST_QUOTE = 60


def traps_in(scopes: Iterable[Scope], patterns: Sequence[TrapPattern]) -> Iterator[Fault]:
    """A warning for each piece of code that has a trap, and at most one for each entry of the catalog."""
    index: defaultdict[object, list[tuple[TrapPattern, LoosePattern]]] = defaultdict(list)
    for pattern in patterns:
        shape = LoosePattern(parse_pattern(pattern.code), pattern.holes, pattern.parameters)
        index[_DECORATOR if pattern.code.startswith("@") else _key(shape)].append((pattern, shape))
    for scope in scopes:
        for node, keys in _keyed_nodes(scope):
            messages: dict[str, str] = {}
            for pattern, shape in (each for key in keys for each in index.get(key, ())):
                if pattern.entry not in messages and (filled := _applying(pattern, shape, node, scope)):
                    messages[pattern.entry] = _message(pattern.says, filled)
            for entry, message in messages.items():
                source = scope.definition.source
                yield Fault("result", source, node, message, scope, topic=entry, severity="warning")


def _key(shape: LoosePattern) -> object:
    """One of the keys of every node that has this shape."""
    match shape.pattern:
        case ast.Call(function) if name := dotted_name(function, shape.holes):
            return id(named_object(name))
        case ast.Call(ast.Attribute(_, method)):
            return method
    return type(shape.pattern), type(getattr(shape.pattern, "op", None))


def _keyed_nodes(scope: Scope) -> Iterator[tuple[ast.AST, list[object]]]:
    function = scope.definition.node
    for decorator in function.decorator_list:
        yield decorator, [_DECORATOR]
    # Python, and not the compiler, evaluates decorators and defaults.
    for node in (*scope.definition.parameters, *_run_when_scripted(function.body)):
        keys: list[object] = [(type(node), type(getattr(node, "op", None)))]
        if isinstance(node, ast.Call):
            keys += [getattr(node.func, "attr", None), *map(id, scope.values(node.func))]
        yield node, keys


def _run_when_scripted(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and those inside them, less what `torch.jit.is_scripting()` leaves to Python."""
    for node in nodes:
        yield node
        if isinstance(node, ast.If | ast.IfExp) and (holds := _when_scripted(node.test)) is not None:
            taken = node.body if holds else node.orelse
            yield from _run_when_scripted([node.test, *(taken if isinstance(taken, list) else [taken])])
            if isinstance(taken, list) and taken and isinstance(taken[-1], ast.Return | ast.Raise):
                return
        else:
            for _, value in ast.iter_fields(node):
                inner = value if isinstance(value, list) else [value]
                yield from _run_when_scripted(each for each in inner if isinstance(each, ast.AST))


def _when_scripted(test: ast.expr) -> bool | None:
    """The truth of a test in scripted code, if `is_scripting()` decides it."""
    match test:
        case ast.Call(ast.Attribute(attr="is_scripting") | ast.Name("is_scripting")):
            return True
        case ast.UnaryOp(ast.Not(), operand) if (inner := _when_scripted(operand)) is not None:
            return not inner
        case ast.BoolOp(operator, operands) if isinstance(operator, ast.Or) in map(_when_scripted, operands):
            return isinstance(operator, ast.Or)
    return None


def _applying(pattern: TrapPattern, shape: LoosePattern, node: ast.AST, scope: Scope) -> Filled | None:
    """What fills the holes, with the whole as `it`, if the trap applies to `node`."""
    if (filled := shape.filled(node, scope)) is None:
        return None
    exceptions = (LoosePattern(parse_pattern(each), shape.holes, shape.parameters) for each in pattern.unless)
    if any(each.filled(node, scope) is not None for each in exceptions):
        return None
    filled["it"] = Fragment(node, scope)
    # Another of the row's patterns may have holes that this one lacks. Nothing was seen in those.
    absent = {name: Fragment(ast.Pass(), scope) for name in pattern.holes}
    try:
        return filled if not pattern.when or eval(pattern.when.strip(), NAMES | absent | filled) else None
    except Exception as error:
        place = f"{scope.definition.source.file}:{getattr(node, 'lineno', 1)}"
        raise InputError(f"{pattern.origin}: on {place}, `when` raised {error!r}") from error


def _message(says: str, filled: Filled) -> str:
    def quoted(hole: re.Match[str]) -> str:
        if not (part := filled.get(hole[1])):
            return hole[0]
        text = part.name or ast.unparse(part.node)
        if len(text) > _LONGEST_QUOTE and isinstance(part.node, ast.Call):
            text = f"{ast.unparse(part.node.func)}(...)"
        return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."

    return re.sub(r"\{(\w+)\}", quoted, says)
