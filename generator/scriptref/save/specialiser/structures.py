"""A Python value as a fixed form, and the tensors, numbers and open lists that fill it."""

import copy
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType, MethodType, ModuleType
from typing import Any

import torch

from scriptref.save.heap import WHOLE, Cell, HeapState, is_same
from scriptref.save.specialiser.lists import OpenList, class_of, common_sample, example_of, type_name
from scriptref.save.specialiser.symbols import Symbol, symbol
from scriptref.save.specialiser.tensors import Tensors

_DEEPEST = 8
_CONTAINERS = (tuple, list, deque, dict)
_GROWING = (list, deque)


@dataclass(frozen=True, slots=True)
class Blank:
    type: str


@dataclass(frozen=True, slots=True, eq=False)
class Given:
    """What no variable can hold, such as None, a string or a module."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Given) and is_same(self.value, other.value)


@dataclass(frozen=True, slots=True)
class Nest:
    """A container or an object like `sample`. `keys` are those of a dict, or the object's attributes."""

    cls: type
    keys: tuple[Any, ...] | None
    parts: tuple["Form", ...]
    sample: Any = field(compare=False)


Form = Blank | Given | Nest


def flatten(value: Any, stays: Callable[[Any], bool]) -> tuple[Form, list[Any]]:
    """What `stays` is taken as it is, and not looked into."""
    leaves: list[Any] = []

    def form_of(value: Any, depth: int) -> Form:
        if stays(value) and not isinstance(value, torch.Tensor | OpenList):
            return Given(value)
        if found := type_name(value):
            leaves.append(value)
            return Blank(found)
        is_object = type(value).__dictoffset__ and not isinstance(
            value, type | FunctionType | MethodType | ModuleType | str
        )
        if not depth or not (isinstance(value, _CONTAINERS) or is_object):
            return Given(value)
        items = value if isinstance(value, _CONTAINERS) else vars(value)
        keys = tuple(items) if isinstance(items, dict) else None
        parts = items.values() if isinstance(items, dict) else items
        return Nest(type(value), keys, tuple(form_of(each, depth - 1) for each in parts), value)

    return form_of(value, _DEEPEST), leaves


def objects_in(snapshot: HeapState) -> Callable[[Any], bool]:
    """The objects that were there before stay, since their own cells tell what happens in them."""
    return lambda value: not isinstance(value, _CONTAINERS) and not type_name(value) and snapshot.has(value)


def mutables_in(form: Form) -> Iterator[int]:
    """The identity of each list, dict and object, in order."""
    if isinstance(form, Nest):
        if not issubclass(form.cls, tuple):
            yield id(form.sample)
        for each in form.parts:
            yield from mutables_in(each)


def filled(form: Form, leaves: Iterator[Any], made: dict[int, Any] | None = None) -> Any:
    """A container that is met twice is made once. `made` has those of earlier calls, by their samples."""
    made = {} if made is None else made
    if isinstance(form, Blank):
        return next(leaves)
    if isinstance(form, Given):
        return form.value
    parts = [filled(each, leaves, made) for each in form.parts]
    if issubclass(form.cls, tuple):
        return form.cls(*parts) if hasattr(form.cls, "_fields") else form.cls(parts)
    if id(form.sample) in made:
        return made[id(form.sample)]
    new = made[id(form.sample)] = copy.copy(form.sample)
    if form.keys is None:
        Cell(new, WHOLE).set(parts)
        return new
    items = new if isinstance(new, dict) else vars(new)
    for key in [each for each in items if each not in form.keys]:
        del items[key]
    for key, part in zip(form.keys, parts, strict=True):
        items[key] = part
    return new


def are_one(first: Any, second: Any) -> bool:
    """Whether two leaves are the same for every input."""
    if isinstance(first, Symbol) and isinstance(second, Symbol):
        return first.code == second.code
    return is_same(first, second)


def variable_like(tensors: Tensors, code: str, leaves: Sequence[Any], counts: bool = False) -> Any:
    """What stands for a variable that may hold any of these leaves. The first gives its example."""
    first = leaves[0]
    if isinstance(first, OpenList):
        return OpenList(tensors, code, first.examples, first.sample, None, first.seems)
    if isinstance(first, torch.Tensor):
        return tensors.standing_for(code, first, leaves)
    symbols = [each for each in leaves if isinstance(each, Symbol)]
    counts = counts or any(each.counts for each in symbols)
    return symbol(tensors.tape, code, example_of(first), any(each.from_values for each in symbols), counts)


def placeholder(leaf: Any) -> str:
    """Code for a value of this type, for a variable that Python leaves unset."""
    kind = str(type_name(leaf))
    simple = {"Tensor": "_aten.empty([0])", "int": "0", "float": "0.0", "bool": "False"}
    return simple.get(kind, f"torch.jit.annotate({kind}, [])")


def grown_lists(cell: Cell, snapshot: HeapState) -> dict[Cell, Any]:
    """If a list of tensors or of numbers has another length now, the cells that hold it, with one item."""
    before, after = snapshot.before(cell), cell.get()
    is_whole = type(cell.container) in _GROWING
    is_list = is_whole or (type(before) is type(after) and type(before) in _GROWING)
    if type(before) in _GROWING and isinstance(after, OpenList):
        return {cell: after.sample}
    if not is_list or len(before) == len(after) or (sample := common_sample([*before, *after])) is None:
        return {}
    return dict.fromkeys(snapshot.holders(cell.container) if is_whole else [cell], sample)


def open_up(samples: Mapping[Cell, Any], tensors: Tensors) -> None:
    """Put an open list in the place of each plain one that has a sample. Two cells may hold one list."""
    opened: dict[int, OpenList] = {}
    for cell, items in [(cell, cell.get()) for cell, sample in samples.items() if sample is not None]:
        if type(items) in _GROWING and all(type_name(each) == type_name(samples[cell]) for each in items):
            if id(items) not in opened:
                opened[id(items)] = OpenList.of(tensors, items, samples[cell])
                opened[id(items)].seems = class_of(items)
            cell.set(opened[id(items)])
