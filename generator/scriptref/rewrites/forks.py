"""The safe form of a rewrite that assumes something: scripted code gets the new, and Python keeps the old.

Python needs the old code even where the two are the same for tensors, since a caller may pass an array, a
subclass of Tensor or a proxy of torch.fx. A fork is safe only where the old code compiles in no
configuration, or means the same there, so that nothing that scripted is changed.
"""

import ast
from collections.abc import Sequence
from typing import Any

import torch

from scriptref.rewrites.editor.edits import Edit, Enclose, Replace
from scriptref.rewrites.python_view import is_scripted_only, side_taken
from scriptref.rewrites.registry import SAFE, Mend, Mends
from scriptref.rewrites.safety import is_pure
from scriptref.rewrites.snippets import code
from scriptref.rewrites.structure import assignments, siblings
from scriptref.usercode.evidence import Scope
from scriptref.usercode.proofs import proven
from scriptref.usercode.sources import UserFile, reads, self_attribute
from scriptref.usercode.trees import rebuilt

SCRIPTING = "torch.jit.is_scripting()"

_PLAIN = (torch.Tensor, list, dict, str)
_LONGEST_COPY = 12
"""In lines. A reviewer would refuse a second copy of more."""


def is_short(copy: str) -> bool:
    return len(copy.splitlines()) <= _LONGEST_COPY


def forked_expression(source: UserFile, node: ast.expr, scripted: str, test: str = SCRIPTING) -> Mend:
    is_forked = test == SCRIPTING and is_scripted_only(source, node)
    old = _one_side(code(source, node), False) if test == SCRIPTING else code(source, node)
    text = scripted if is_forked else f"{_one_side(scripted, True)} if {test} else {old}"
    return Mend([Replace(source, node, text)], SAFE, roundabout=True)


def _one_side(text: str, is_scripted: bool) -> str:
    """An expression without the dead halves of the forks that earlier rewrites put in it."""

    def chosen(_: ast.AST, node: Any) -> Any:
        return side_taken(node, is_scripted) if isinstance(node, ast.IfExp) else node

    if SCRIPTING not in text or "#" in text:
        return text
    new = rebuilt(ast.parse(f"({text})", mode="eval"), chosen).body
    return f"({ast.unparse(new)})" if isinstance(new, ast.IfExp | ast.Lambda) else ast.unparse(new)


def short_or_forked(source: UserFile, node: ast.expr, new: str, assumes: str) -> Mends:
    """Both forms of the change of one expression."""
    yield Mend([Replace(source, node, new)], assumes)
    yield forked_expression(source, node, new)


def when_a_tensor(receiver: ast.expr, scope: Scope) -> str | None:
    """The test for a fork of a tensor's method. A module or a script class may have one of that name."""
    parameters = {each.arg for each in scope.definition.parameters if not each.annotation}
    values = [each.value for each in assignments(scope.definition.node, ast.unparse(receiver))]
    is_argument = ast.unparse(receiver) in parameters and not values
    if is_argument or "Tensor" in proven(receiver, scope) or isinstance(receiver, ast.BinOp | ast.Compare):
        return SCRIPTING
    if is_pure(receiver):
        return f"{SCRIPTING} and isinstance({code(scope.definition.source, receiver)}, torch.Tensor)"
    return None if self_attribute(getattr(receiver, "func", receiver)) else SCRIPTING


def forked_statements(
    source: UserFile,
    first: ast.stmt,
    edits: Sequence[Edit],
    last: ast.stmt | None = None,
    test: str = SCRIPTING,
) -> Mends:
    """`edits` are all in the statements from `first` to `last`, or just before them."""
    if test == SCRIPTING and is_scripted_only(source, first):
        yield Mend(edits, SAFE)
        return
    block = siblings(source, first)
    copied = block[block.index(first) : block.index(last or first) + 1]
    old = "\n".join(code(source, each) for each in copied)
    if is_short(old) and not old.startswith("elif"):
        fork = Enclose(source, first, copied[-1], f"if {test}:", otherwise=old)
        yield Mend([*edits, fork], SAFE, roundabout=True)


def for_compiler(statement: str) -> str:
    """A line that Python skips. An assertion that it ran would change the exception that callers catch."""
    return f"if torch.jit.is_scripting():\n    {statement}"


def is_called(module: ast.AST, scope: Scope) -> bool:
    """Whether it is called, or is put in a variable that is. No list of plain values could stand there."""
    parents = scope.definition.source.parents
    match parent := parents[module]:
        case ast.Call(callee):
            return callee is module
        case ast.Subscript(whole):
            return whole is module and is_called(parent, scope)
        case ast.Attribute(attr=name):
            return not any(hasattr(each, name) for each in _PLAIN) and is_called(parent, scope)
        case ast.Assign([ast.Name(name)]):
            uses = (each for each in reads(scope.definition.node) if each.id == name)
            return any(getattr(parents[each], "func", None) is each for each in uses)
    return False
