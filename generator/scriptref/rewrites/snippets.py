"""What rewrites share: the mark, and ways to write code in the manner of the user's file."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from scriptref.diagnosis.faults import Fault
from scriptref.rewrites.editor.edits import Edit, Insert
from scriptref.script.types import Type
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import UserFile, own_expressions

Edits = Iterator[list[Edit]]

REWRITES: defaultdict[str, list[Callable[[Fault], Edits]]] = defaultdict(list)
"""By the module that defines them."""

_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.ListComp, ast.Dict, ast.Constant)
_SHORTENED = ("torch.nn.functional", "torch.nn", "torch.Tensor", "torch")
_PLACEHOLDERS = {
    "Tensor": "torch.empty(0)",
    "int": "0",
    "float": "0.0",
    "bool": "False",
    "str": '""',
    "List": "[]",
}


def rewrite(function: Callable[[Fault, Scope], Edits]) -> Callable[[Fault, Scope], Edits]:
    """Mark a rewrite of faults inside a function."""

    def in_scope(fault: Fault) -> Edits:
        return function(fault, fault.scope) if fault.scope else iter(())

    in_scope.__name__ = function.__name__
    REWRITES[function.__module__].append(in_scope)
    return function


def module_rewrite(function: Callable[[Fault], Edits]) -> Callable[[Fault], Edits]:
    """Mark a rewrite of faults in how a module is made or defined."""
    REWRITES[function.__module__].append(function)
    return function


def code(source: UserFile, node: Any) -> str:
    """A node as it is written, with its later lines moved left as far as its statement is indented."""
    line = source.lines[source.statement(node).lineno - 1]
    indent = line[: len(line) - len(line.lstrip())]
    return source.text(node).replace(f"\n{indent}", "\n")


def operand(source: UserFile, node: ast.expr) -> str:
    """The same, safe to put beside any operator."""
    text = code(source, node)
    return (
        text if isinstance(node, _ATOMS) or (isinstance(node, ast.Tuple) and text[0] == "(") else f"({text})"
    )


def arguments_of(source: UserFile, call: ast.Call) -> str:
    return ", ".join(code(source, each) for each in (*call.args, *call.keywords))


def spelled(source: UserFile, text: str, names: tuple[str, ...] = _SHORTENED) -> str:
    """`text` with the file's own short names, such as `F` for `torch.nn.functional`."""
    aliases: dict[str, str] = {}
    for statement in source.tree.body:
        if isinstance(statement, ast.Import):
            aliases |= {each.name: each.asname for each in statement.names if each.asname}
        elif isinstance(statement, ast.ImportFrom):
            aliases |= {
                f"{statement.module}.{each.name}": each.asname or each.name for each in statement.names
            }
    for name in filter(aliases.__contains__, names):
        text = re.sub(rf"(?<![\w.'\"]){re.escape(name)}\b", aliases[name], text)
    return text


def annotation(source: UserFile, found: Type) -> str:
    return spelled(source, re.sub(r"\bTensor\b", "torch.Tensor", str(found)).replace("NoneType", "None"))


def placeholder(source: UserFile, found: Type) -> str:
    """A value of a type, for a variable that is assigned before it is read. Empty if there is none."""
    return spelled(source, _PLACEHOLDERS.get(found.name, ""))


def unused_name(inside: ast.AST, wanted: str) -> str:
    taken = {getattr(each, field, None) for each in ast.walk(inside) for field in ("id", "arg", "name")}
    return next(
        name for name in (wanted, *(f"{wanted}_{n}" for n in range(2, len(taken) + 3))) if name not in taken
    )


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-zA-Z0-9])(?=[A-Z][a-z]{2})", "_", name).lower()


def near(fault: Fault) -> list[ast.expr]:
    """The expressions that a fault may be about: its own, those out to the nearest call, and those inside."""
    if isinstance(fault.node, ast.stmt):
        return [each for each in own_expressions(fault.node) if isinstance(each, ast.expr)]
    around = []
    for each in fault.source.outwards(fault.node):
        if isinstance(each, ast.expr):
            around.append(each)
        if isinstance(each, ast.stmt) or (isinstance(each, ast.Call) and each is not fault.node):
            break
    return list(
        dict.fromkeys([*around, *(each for each in ast.walk(fault.node) if isinstance(each, ast.expr))])
    )


def self_attribute(node: ast.AST) -> str | None:
    """The `x` of `self.x`."""
    match node:
        case ast.Attribute(ast.Name("self"), name):
            return name
    return None


def owner(scope: Scope) -> ast.ClassDef | None:
    """The class of which the function is a method."""
    parent = scope.definition.source.parents[scope.definition.node]
    return parent if isinstance(parent, ast.ClassDef) and scope.definition.self_name == "self" else None


def methods(cls: ast.ClassDef) -> dict[str, ast.FunctionDef]:
    return {each.name: each for each in cls.body if isinstance(each, ast.FunctionDef)}


def assignments(inside: ast.AST, target: str) -> list[ast.Assign]:
    """The plain assignments to a variable or an attribute, in the order of their lines."""
    found = (each for each in ast.walk(inside) if isinstance(each, ast.Assign) and len(each.targets) == 1)
    return sorted(
        (each for each in found if ast.unparse(each.targets[0]) == target), key=lambda each: each.lineno
    )


def origins(cls: ast.ClassDef, attribute: str) -> list[ast.expr]:
    """What a class may put in an attribute: each side of each assignment, and the defaults behind it."""
    values = [each.value for each in assignments(cls, attribute)]
    found = [
        part
        for each in values
        for part in ([each.body, each.orelse] if isinstance(each, ast.IfExp) else [each])
    ]
    if constructor := methods(cls).get("__init__"):
        defaults = zip(constructor.args.args[::-1], constructor.args.defaults[::-1], strict=False)
        found += [default for each, default in defaults if each.arg in set(map(ast.unparse, found))]
    return found


def is_set_only_at_first(source: UserFile, name: str) -> bool:
    """Whether an attribute of this name is assigned in the file only by constructors, on `self`."""
    for node in source.attributes[name]:
        function = source.around(node, ast.FunctionDef)
        if not isinstance(node.ctx, ast.Load) and not (
            self_attribute(node) and function and function.name == "__init__"
        ):
            return False
    return True


def is_settled_by(source: UserFile, constructor: ast.FunctionDef, name: str) -> bool:
    """Whether `__init__` sets an attribute in every configuration, and only constructors ever do."""
    is_always_set = any(each in constructor.body for each in assignments(constructor, f"self.{name}"))
    return is_always_set and is_set_only_at_first(source, name)


def first_statement(node: ast.ClassDef | ast.FunctionDef) -> ast.stmt:
    """The first after the docstring."""
    return node.body[min(ast.get_docstring(node) is not None, len(node.body) - 1)]


def in_class(source: UserFile, cls: ast.ClassDef, declaration: str) -> Insert:
    first = first_statement(cls)
    return Insert(source, first, declaration, apart=isinstance(first, ast.FunctionDef))


def in_constructor(source: UserFile, cls: ast.ClassDef, statement: str) -> Insert:
    """At the end of `__init__`, which is written if the class has none."""
    constructor = methods(cls).get("__init__")
    if constructor is None:
        text = f"def __init__(self, *args, **kwargs):\n    super().__init__(*args, **kwargs)\n    {statement}"
        return Insert(source, next(iter(methods(cls).values())), text, apart=True)
    last = constructor.body[-1]
    return Insert(source, last, statement, after=not isinstance(last, ast.Return))


def siblings(source: UserFile, statement: ast.stmt) -> list[ast.stmt]:
    """The block that a statement is in."""
    blocks = (value for _, value in ast.iter_fields(source.parents[statement]) if isinstance(value, list))
    return next(block for block in blocks if statement in block)


def can_precede(source: UserFile, node: ast.AST) -> bool:
    """Whether `node` is evaluated once whenever its statement is, so that a line before can prepare it."""
    statement = source.statement(node)
    is_elif = source.text(statement).startswith("elif")
    lazy = (ast.IfExp, ast.BoolOp, ast.Lambda, ast.ListComp, ast.DictComp, ast.GeneratorExp)
    return not (
        is_elif
        or isinstance(statement, ast.While)
        or any(isinstance(each, lazy) for each in source.outwards(node))
    )


def is_first_call(source: UserFile, call: ast.Call) -> bool:
    """Whether it can be made on a line before its statement, and still come after the same calls."""
    others = set(own_expressions(source.statement(call))) - set(ast.walk(call)) - set(source.outwards(call))
    return can_precede(source, call) and not any(isinstance(each, ast.Call) for each in others)


def top_statement(source: UserFile, node: ast.AST) -> ast.stmt:
    """The statement of the file itself that holds `node`."""
    return source.statement(list(source.outwards(node))[-2])
