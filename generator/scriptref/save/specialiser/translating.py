"""A function's tree as the interpreter runs it: what may need a symbol's value calls `Lifts`."""

import ast
from collections.abc import Iterator
from typing import Any

from scriptref.usercode.sources import UserFile, is_condition
from scriptref.usercode.trees import rebuilt

LIFTS, CALLEE = "scriptref_lifts", "scriptref_callee"
"""The builtins that hold the running recording's `Lifts`, and what gives a function's stand-in."""

JUMPS = (ast.Return, ast.Break, ast.Continue)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_ITERABLES = ("range", "enumerate", "zip", "reversed")
_COMPARISONS = {
    ast.Eq: "Eq",
    ast.NotEq: "NotEq",
    ast.Is: "Is",
    ast.IsNot: "Is",
    ast.In: "In",
    ast.NotIn: "In",
}


def own_nodes(node: ast.AST, stop: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """Those inside a node, leaving out the insides of nested functions and of these kinds."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*_SCOPES, *stop)):
            yield from own_nodes(child, stop)


def can_be_interpreted(function: ast.AST) -> bool:
    """Not if it yields, jumps out of a `match` or a `finally`, or has a generator set its variables."""
    for each in own_nodes(function):
        if isinstance(each, ast.Yield | ast.YieldFrom | ast.Await | ast.AsyncFunctionDef | ast.TryStar):
            return False
        if isinstance(each, ast.Match) and any(isinstance(part, JUMPS) for part in own_nodes(each)):
            return False
        if any(isinstance(part, JUMPS) for last in getattr(each, "finalbody", ()) for part in ast.walk(last)):
            return False
        is_native = isinstance(each, ast.ClassDef) or (
            isinstance(each, ast.FunctionDef) and not can_be_interpreted(each)
        )
        if is_native and any(isinstance(part, ast.Nonlocal) for part in ast.walk(each)):
            return False
    return True


def lift(name: str, *arguments: Any) -> ast.Call:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(ast.Name(LIFTS, ast.Load()), name, ast.Load()), nodes, [])


def _later(body: ast.expr, *names: str) -> ast.Lambda:
    return ast.Lambda(ast.arguments([], [ast.arg(each) for each in names], None, [], [], None, []), body)


def translated(source: UserFile, function: ast.FunctionDef | ast.Lambda) -> Any:
    owner = source.around(function, ast.ClassDef)

    def mangled(name: str) -> str:
        is_private = owner and name.startswith("__") and not name.endswith("__")
        return f"_{owner.name.lstrip('_')}{name}" if owner and is_private else name

    def change(old: Any, new: Any) -> Any:
        for field in ("id", "attr", "arg") if not isinstance(old, ast.keyword) else ():
            if isinstance(name := getattr(new, field, None), str):
                setattr(new, field, mangled(name))
        if not isinstance(old, ast.expr) or _is_left_alone(source, old):
            return new
        new = ast.copy_location(_expression(source, old, new), old)
        count = _unpacked_count(source, old)
        return ast.copy_location(lift("unpacked", new, count), old) if count else new

    return ast.fix_missing_locations(rebuilt(function, change))


def _is_left_alone(source: UserFile, node: ast.expr) -> bool:
    """A lambda would take an assignment or a `yield` out of its function, and can't see a class's body."""
    around = list(source.outwards(node))
    scope = next((each for each in around[1:] if isinstance(each, _SCOPES)), None)
    if isinstance(scope, ast.ClassDef) or any(isinstance(each, ast.pattern) for each in around):
        return True
    is_delayed = isinstance(node, ast.BoolOp | ast.IfExp | ast.Compare | ast.ListComp | ast.GeneratorExp)
    return is_delayed and any(
        isinstance(each, ast.NamedExpr | ast.Yield | ast.Await) for each in ast.walk(node)
    )


def _unpacked_count(source: UserFile, node: ast.expr) -> int:
    """2 for the `items` of `a, b = map(f, items)` or of `a, b = [f(each) for each in items]`. Otherwise 0."""
    match value := source.parents[node]:
        case ast.Call(ast.Name("map"), [_, items], []) if items is node:
            pass
        case ast.comprehension(iter=items, ifs=[]) if items is node:
            value = source.parents[value]
            if not isinstance(value, ast.ListComp | ast.GeneratorExp) or len(value.generators) > 1:
                return 0
        case _:
            return 0
    match source.parents[value]:
        case ast.Assign([ast.Tuple(names) | ast.List(names)]):
            return 0 if any(isinstance(each, ast.Starred) for each in names) else len(names)
    return 0


def _expression(source: UserFile, old: ast.expr, new: Any) -> Any:
    site = (source.file, old.lineno, old.col_offset)
    match old:
        case ast.Call():
            return _call(source, old, new)
        case ast.BoolOp(operator):
            found = new.values[-1]
            for first in new.values[-2::-1]:
                found = lift(
                    "either",
                    site,
                    isinstance(operator, ast.Or),
                    is_condition(source, old),
                    first,
                    _later(found),
                )
            return found
        case ast.IfExp():
            return lift("choose", site, new.test, _later(new.body), _later(new.orelse))
        case ast.UnaryOp(ast.Not()):
            return lift("negated", new.operand)
        case ast.Compare(_, [operator]) if type(operator) in _COMPARISONS:
            found = lift("compare", _COMPARISONS[type(operator)], new.left, *new.comparators)
            return lift("negated", found) if isinstance(operator, ast.IsNot | ast.NotIn) else found
        case ast.Compare(_, [_, _]):
            name = "·middle"
            first, second = (
                ast.Compare(new.left, new.ops[:1], [ast.Name(name, ast.Load())]),
                ast.Compare(ast.Name(name, ast.Load()), new.ops[1:], new.comparators[1:]),
            )
            if isinstance(old.left, ast.Constant | ast.Name | ast.Attribute | ast.UnaryOp):
                return ast.Call(
                    _later(lift("either", site, False, False, first, _later(second)), name),
                    new.comparators[:1],
                    [],
                )
        case ast.Subscript(ctx=ast.Load()):
            return _subscript(old, new)
        case ast.Subscript():
            new.value, new.slice = lift("changing", new.value), _as_index(new.slice)
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            new.value = lift("changing", new.value)
        case ast.ListComp() | ast.GeneratorExp():
            items, new.generators[0].iter = new.generators[0].iter, ast.Name("·items", ast.Load())
            parts = (new, *(_without_filter(new) if new.generators[0].ifs else ()))
            return lift("comprehend", site, items, *(_later(each, "·items") for each in parts))
    return new


def _without_filter(comprehension: Any) -> tuple[ast.expr, ast.expr]:
    """One that has all the items of its first loop, and one of whether each passes that loop's test."""
    first, *others = comprehension.generators
    plain = ast.comprehension(first.target, first.iter, [], first.is_async)
    test = first.ifs[0] if len(first.ifs) == 1 else ast.BoolOp(ast.And(), first.ifs)
    return ast.ListComp(comprehension.elt, [plain, *others]), ast.ListComp(test, [plain])


def _call(source: UserFile, old: ast.Call, new: Any) -> Any:
    name = getattr(old.func, "id", "")
    method = next((each for each in source.outwards(old) if isinstance(each, ast.FunctionDef)), None)
    if (
        name == "super"
        and not old.args
        and method
        and (first := [*method.args.posonlyargs, *method.args.args])
    ):
        new.args = [ast.Name("__class__", ast.Load()), ast.Name(first[0].arg, ast.Load())]
    elif name in _ITERABLES and _is_looped_over(source, old):
        found = lift("iterable", new.func, *new.args)
        found.keywords = new.keywords
        return found
    elif name not in ("locals", "globals", "vars", "eval", "exec", "super"):
        new.func = ast.copy_location(ast.Call(ast.Name(CALLEE, ast.Load()), [new.func], []), old)
    return new


def _is_looped_over(source: UserFile, node: ast.AST) -> bool:
    match parent := source.parents[node]:
        case ast.For(iter=items) | ast.comprehension(iter=items):
            return items is node
        case ast.Call(ast.Name(name)) if name in _ITERABLES[1:]:
            return _is_looped_over(source, parent)
    return False


def _as_index(index: ast.expr) -> ast.expr:
    if isinstance(index, ast.Tuple):
        return ast.Tuple([_as_index(each) for each in index.elts], index.ctx)
    return lift("as_index", index) if isinstance(index, ast.Call | ast.Name) else index


def _subscript(old: ast.Subscript, new: Any) -> Any:
    match old.value, old.slice:
        case ast.Attribute(attr="shape"), ast.Constant(int()) | ast.UnaryOp(ast.USub(), ast.Constant(int())):
            return lift("size", new.value.value, "shape", new.slice)
        case ast.Call(ast.Attribute(attr="size"), [], []), ast.Constant(int()) | ast.UnaryOp(
            ast.USub(), ast.Constant(int())
        ):
            return lift("size", new.value.func.args[0].value, "size", new.slice)
        case _, ast.Constant():
            return new
    return lift("item", new.value, new.slice)
