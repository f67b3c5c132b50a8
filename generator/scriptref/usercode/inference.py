"""Numbers and sizes in code that the inputs didn't run, known from the code around them."""

import ast
from collections.abc import Callable

import torch

from scriptref.usercode.sources import UserFunction

_KNOWN = ({int}, {float}, {torch.Size})


def evident_class(
    node: ast.AST, definition: UserFunction, seen: Callable[[ast.AST], set[type]]
) -> type | None:
    """`int`, `float` or `torch.Size`, if the code shows it. `seen` gives the classes that a node had."""
    under_way: set[str] = set()

    def of(part: ast.AST) -> type | None:
        if classes := seen(part):
            return next(iter(classes)) if classes in _KNOWN else None
        match part:
            case ast.Attribute(attr="shape") | ast.Call(ast.Attribute(attr="size"), [], []):
                return torch.Size
            case ast.Call(ast.Attribute(attr="size" | "dim" | "numel")) | ast.Call(ast.Name("len" | "int")):
                return int
            case ast.Call(ast.Name("float")):
                return float
            case ast.Subscript(sizes, index) if of(sizes) is torch.Size:
                return torch.Size if isinstance(index, ast.Slice) else int
            case ast.UnaryOp(ast.USub(), operand):
                return of(operand)
            case ast.BinOp(left, operator, right) if (sides := {of(left), of(right)}) <= {int, float}:
                if float in sides or isinstance(operator, ast.Div):
                    return float
                is_whole = not isinstance(operator, ast.Pow) or isinstance(right, ast.Constant)
                return int if is_whole else None
            case ast.Name(name, ast.Load()) if name not in under_way:
                under_way.add(name)
                found = set(map(given, definition.bindings.get(name, ())))
                under_way.remove(name)
                return found.pop() if len(found) == 1 else None
        return None

    def given(target: ast.AST) -> type | None:
        parents = definition.source.parents
        match parents[target]:
            case ast.arguments():
                return of(target)
            case ast.Assign(value=value):
                return of(value)
            case ast.For(iter=ast.Call(ast.Name("range"))):
                return int
            case ast.Tuple(targets) as whole if isinstance(assigned := parents[whole], ast.Assign):
                match assigned.value:
                    case ast.Tuple(values) if len(values) == len(targets):
                        return of(dict[ast.AST, ast.expr](zip(targets, values, strict=True))[target])
                    case ast.Call(ast.Name("list"), [sizes]) | sizes:
                        return int if of(sizes) is torch.Size else None
        return None

    return of(node)
