"""Which values a node writes to, and where each of those can have come from."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from scriptref.models.inspector import internals

# Not every schema of these marks the first argument as written.
_WRITING = re.compile(
    r"aten::(\w*[^_]_|__i(and|or|xor|lshift|rshift)__|append|extend|insert|pop|clear|update|_set_item|Delete)"
)
_ALIASING = re.compile(r"[^(]*\(Tensor\(a")
_CHANGES_A_CONTAINER = re.compile(r"[\])]\(\w!")
_PACKING = ("prim::ListConstruct", "prim::TupleConstruct", "prim::DictConstruct")
_TAKING = ("prim::TupleUnpack", "prim::ListUnpack", "prim::TupleIndex", "aten::__getitem__")
_TAKING_ANY = ("aten::get", "aten::pop", "aten::popitem", "aten::setdefault")
_PUTTING = ("aten::append", "aten::insert", "aten::extend", "aten::_set_item", "aten::update", "aten::add_")
_SAME = ("prim::unchecked_cast", "aten::_unwrap_optional", "prim::data")
_CONTAINERS = ("ListType", "TupleType", "DictType")


def written(nodes: dict[str, list[Any]]) -> Iterator[tuple[Any, Any]]:
    """Each node that changes something in place, with each value that this may be, or be a part of."""
    for kind, found in nodes.items():
        in_place = _WRITING.fullmatch(kind)
        if kind.startswith("prim::") or not (in_place or internals.can_write(kind)):
            continue
        for node in found:
            schema = node.schema()
            for at in _written_arguments(schema) or ((0,) if in_place and node.inputsSize() else ()):
                of_tensors = not _CHANGES_A_CONTAINER.search(schema)
                yield from ((node, each) for each in origins(node.inputsAt(at), of_tensors))


@cache
def _written_arguments(schema: str) -> tuple[int, ...]:
    arguments = internals.schema_of(schema).arguments if "!" in schema else ()
    return tuple(at for at, each in enumerate(arguments) if each.alias_info and each.alias_info.is_write)


def origins(value: Any, of_tensors: bool = True) -> Iterator[Any]:
    """The attributes that a value may be, be a view of, or be taken from.

    Unless `of_tensors`, the value is a container, and what it holds is left out.
    """
    waiting, seen = [(value, of_tensors)], set()
    while waiting:
        value, inside = waiting.pop()
        if (value.unique(), inside) in seen or (not of_tensors and value.type().kind() == "TensorType"):
            continue
        seen.add((value.unique(), inside))
        if value.node().kind() == "prim::GetAttr":
            yield value
        waiting += _sources(value, inside)


def _sources(value: Any, inside: bool) -> Iterator[tuple[Any, bool]]:
    """One step back. With `inside`, what is wanted may be an element of `value`."""
    node = value.node()
    kind = node.kind()
    is_container = value.type().kind() in _CONTAINERS
    if inside and is_container:
        yield from ((each, True) for each in put_into(value))
    if kind in _SAME:
        yield node.inputsAt(0), inside
    elif kind in _TAKING or kind in _TAKING_ANY:
        exact = element(value)
        yield (node.inputsAt(0), True) if exact is None else (exact, inside)
    elif kind in ("prim::If", "prim::Loop", "prim::Param"):
        yield from ((each, inside) for each in joined(value))
    elif kind in _PACKING:
        yield from ((each, True) for each in node.inputs() if inside)
    elif arguments := _written_arguments(schema := node.schema()):
        is_each = len(arguments) == node.outputsSize()
        yield node.inputsAt(arguments[value.offset() if is_each else 0]), inside
    elif _ALIASING.match(schema):
        yield node.inputsAt(0), inside
    elif inside and is_container and "Tensor" not in schema.rpartition("->")[2]:
        # An operator on containers of any type, such as a slice of a list, keeps the elements.
        yield from ((each, True) for each in node.inputs() if each.type().kind() in _CONTAINERS)
    elif inside and schema.startswith(("aten::values.", "aten::items.")):
        yield node.inputsAt(0), True


def put_into(container: Any) -> list[Any]:
    """What the code adds to a list or a dict after making it."""
    users = (use.user for use in container.uses() if use.offset == 0 and use.user.kind() in _PUTTING)
    return [user.inputsAt(user.inputsSize() - 1) for user in users]


def element(value: Any) -> Any:
    """For a value that is taken from a tuple or a list, the one that was put there. None if that varies."""
    node = value.node()
    container = node.inputsAt(0)
    maker = container.node()
    is_fixed = maker.kind() == "prim::TupleConstruct" or (
        maker.kind() == "prim::ListConstruct" and all(use.user.kind() in _TAKING for use in container.uses())
    )
    if not is_fixed or node.kind() not in _TAKING:
        return None
    at = value.offset() if node.inputsSize() == 1 else node.inputsAt(1).toIValue()
    items = list(maker.inputs())
    return items[at] if isinstance(at, int) and -len(items) <= at < len(items) else None


def joined(value: Any) -> list[Any]:
    """The values that meet in a result of a branch or a loop, or in a variable of a loop."""
    node, at = value.node(), value.offset()
    if node.kind() == "prim::If":
        return [block.returnNode().inputsAt(at) for block in node.blocks()]
    if node.kind() == "prim::Param":
        node, at = node.owningBlock().owningNode(), at - 1
    if node is None or node.kind() != "prim::Loop" or at < 0:
        return []
    return [node.inputsAt(at + 2), next(node.blocks()).returnNode().inputsAt(at + 1)]
