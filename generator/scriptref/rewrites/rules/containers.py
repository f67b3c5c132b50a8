"""Loops over containers of modules, which the compiler unrolls, in place of indexing them."""

import ast
from collections.abc import Iterator
from typing import TypeGuard

from torch import nn

from scriptref.diagnosis.faults import Fault
from scriptref.rewrites.editor.edits import Edit, Enclose, Replace
from scriptref.rewrites.snippets import (
    Edits,
    assignments,
    can_precede,
    code,
    is_set_only_at_first,
    methods,
    near,
    owner,
    rewrite,
    self_attribute,
    unused_name,
)
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import bound_names, reads

MODULE_LISTS = (nn.ModuleList, nn.Sequential, nn.ParameterList)


def item_name(container: ast.expr, scope: Scope, taken: list[str]) -> str:
    plural = (getattr(container, "attr", None) or "layers").strip("_")
    name = (
        plural[:-1] if plural.endswith("s") and plural[:-1].isidentifier() else plural.removesuffix("_list")
    )
    usable = name not in taken and name not in ("self", "in", "a", "i", "clas", "pas") and len(name) > 1
    return unused_name(scope.definition.node, name if usable else f"{plural}_item")


@rewrite
def loop_over_modules(fault: Fault, scope: Scope) -> Edits:
    """`for i in range(len(self.layers))` with `self.layers[i]` becomes `for layer in self.layers`."""
    source = fault.source
    indexed = next((each for each in near(fault) if is_indexed(each, scope)), None)
    if not isinstance(indexed, ast.Subscript) or not isinstance(indexed.slice, ast.Name):
        return
    index = indexed.slice.id
    loop = next(
        (
            each
            for each in source.outwards(indexed)
            if isinstance(each, ast.For) and index in bound_names(each.target)
        ),
        None,
    )
    match loop:
        case ast.For(ast.Name(), ast.Call(ast.Name("range"), [count] | [ast.Constant(0), count])):
            pass
        case _:
            return
    uses = [each for each in ast.walk(loop) if is_indexed(each, scope) and ast.unparse(each.slice) == index]
    lists = {ast.unparse(each.value): each.value for each in uses}
    # A list that only a branch indexes may be shorter, and `zip` would then end the loop early.
    exact = [text for text, each in lists.items() if _has_length(each, count, scope)]
    sure = {
        ast.unparse(each.value)
        for each in uses
        if source.parents[source.statement(each)] is loop and can_precede(source, each)
    }
    lists = {text: each for text, each in lists.items() if text in sure or text in exact}
    used_later = any(
        each.id == index and each.lineno > (loop.end_lineno or 0) for each in reads(scope.definition.node)
    )
    if ast.unparse(indexed.value) not in lists or any(index in bound_names(each) for each in loop.body):
        return
    bounded = any(text in exact for text in lists)
    if (
        used_later
        and not bounded
        and not any(
            index in bound_names(each) for each in scope.definition.node.body if each.lineno > loop.lineno
        )
    ):
        return
    names: list[str] = []
    for each in lists.values():
        names.append(item_name(each, scope, names))
    replaced = [each for each in uses if ast.unparse(each.value) in lists]
    edits: list[Edit] = [
        Replace(source, each, names[list(lists).index(ast.unparse(each.value))]) for each in replaced
    ]
    target, items = (
        (names[0], next(iter(lists))) if len(lists) == 1 else (", ".join(names), f"zip({', '.join(lists)})")
    )
    if not bounded or used_later or sum(each.id == index for each in reads(loop)) > len(replaced):
        target, items = f"{index}, {target if len(lists) == 1 else f'({target})'}", f"enumerate({items})"
    if not bounded:
        edits.append(Enclose(source, loop.body[0], loop.body[-1], f"if {index} < {code(source, count)}:"))
    yield [Replace(source, loop.target, target), Replace(source, loop.iter, items), *edits]


@rewrite
def comprehend_over_modules(fault: Fault, scope: Scope) -> Edits:
    """`[self.heads[i](x) for i in range(self.n)]` becomes `[head(x) for head in self.heads]`."""
    source = fault.source
    match source.around(fault.node, ast.ListComp):
        case ast.ListComp(
            item, [ast.comprehension(ast.Name(index), ast.Call(ast.Name("range"), [count]), [])]
        ) as whole:
            uses = [
                each
                for each in ast.walk(item)
                if is_indexed(each, scope) and ast.unparse(each.slice) == index
            ]
            if len({ast.unparse(each) for each in uses}) != 1:
                return
            container, loop = uses[0].value, whole.generators[0]
            name, items = item_name(container, scope, []), code(source, container)
            if _has_length(container, count, scope):
                counted = sum(each.id == index for each in reads(item)) > len(uses)
                yield [
                    Replace(source, loop.target, f"{index}, {name}" if counted else name),
                    Replace(source, loop.iter, f"enumerate({items})" if counted else items),
                    *(Replace(source, each, name) for each in uses),
                ]


def is_indexed(node: ast.AST, scope: Scope) -> TypeGuard[ast.Subscript]:
    return (
        isinstance(node, ast.Subscript)
        and isinstance(scope.value(node.value), MODULE_LISTS)
        and not isinstance(node.slice, ast.Slice | ast.Constant)
    )


def _has_length(container: ast.expr, count: ast.expr, scope: Scope) -> bool:
    """Whether the code shows that a list has `count` items in every configuration."""
    name, cls, source = ast.unparse(container), owner(scope), scope.definition.source
    if ast.unparse(count) == f"len({name})":
        return True
    constructor, attribute = cls and methods(cls).get("__init__"), self_attribute(count)
    if not constructor or not attribute or not is_set_only_at_first(source, attribute):
        return False
    counts = [each.value for each in assignments(constructor, ast.unparse(count))]
    ranges = {f"range({ast.unparse(each)})" for each in (count, *counts)}
    filling = list(_fillings(constructor, name, scope))
    rebound = any(each.id in bound_names(constructor) for value in counts for each in reads(value))
    return (
        len(counts) == len(filling) == 1
        and filling[0] in ranges
        and not rebound
        and scope.value(count) == len(scope.value(container))
    )


def _fillings(constructor: ast.FunctionDef, name: str, scope: Scope) -> Iterator[str]:
    """What is looped over wherever the constructor adds to a list, or an empty string."""
    parents = scope.definition.source.parents
    for assigned in assignments(constructor, name):
        match assigned.value:
            case ast.Call(_, [] | [ast.List([])]):
                pass
            case ast.Call(_, [ast.ListComp(_, [loop]) | ast.GeneratorExp(_, [loop])]) if not loop.ifs:
                yield ast.unparse(loop.iter)
            case _:
                yield ""
    for node in ast.walk(constructor):
        if (
            isinstance(node, ast.Attribute | ast.AugAssign)
            and ast.unparse(getattr(node, "target", node.value)) == name
        ):
            block = parents[scope.definition.source.statement(node)]
            yield (
                ast.unparse(block.iter)
                if isinstance(block, ast.For) and getattr(node, "attr", "") == "append"
                else ""
            )
