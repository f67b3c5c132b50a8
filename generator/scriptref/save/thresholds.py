"""The numbers that the user's code compares things with. Its rare branches lie beyond them."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress

from scriptref.usercode.evidence import global_value
from scriptref.usercode.sources import UserFunction, self_attribute
from scriptref.usercode.subjects import UserModel

_MOST, _LARGEST = 12, 1e12
_USUAL = (-1, 0, 1, 2)
"""Other trials have these."""


def thresholds(subject: UserModel, called: Sequence[UserFunction]) -> list[float]:
    found = (
        value
        for definition in called
        for node in ast.walk(definition.node)
        if isinstance(node, ast.Compare)
        for side in (node.left, *node.comparators)
        for each in getattr(side, "elts", [side])
        for value in _values(each, definition, subject)
        if isinstance(value, int | float) and value not in _USUAL and abs(value) <= _LARGEST
    )
    return list(dict.fromkeys(found))[:_MOST]


def _values(node: ast.expr, definition: UserFunction, subject: UserModel) -> Iterator[object]:
    """Of a literal, a global, or a setting of any of the modules."""
    if name := self_attribute(node):
        yield from (vars(each).get(name) for each in subject.modules)
    elif isinstance(node, ast.Name) and node.id not in definition.local_names:
        yield global_value(definition.function, node.id)
    else:
        with suppress(ValueError, TypeError):
            yield ast.literal_eval(node)
