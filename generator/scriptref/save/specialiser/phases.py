"""The state that a model keeps from call to call, as attributes of the file.

State can change its form, as from None to a tensor. Each form is a phase, which has code of its own.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from scriptref.save.heap import WHOLE, Cell, Pristine
from scriptref.save.specialiser.holdings import Holding, Holdings
from scriptref.save.specialiser.lists import OpenList, code_of, example_of, type_name
from scriptref.save.specialiser.signatures import Arguments
from scriptref.save.specialiser.structures import (
    Blank,
    Form,
    filled,
    flatten,
    mutables_in,
    objects_in,
    open_up,
)
from scriptref.save.specialiser.symbols import symbol
from scriptref.save.specialiser.tensors import Tensors, memory, unrecorded

Path = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Kept:
    """What one cell holds between two calls. For an open list, a leaf is the arguments that make it anew.

    `containers` numbers those in it, with the open lists last. One that has two names has one number.
    """

    form: Form
    leaves: list[Any]
    types: tuple[str, ...]
    containers: tuple[int, ...]

    @property
    def key(self) -> object:
        kinds = [(each.dim(), each.dtype) if isinstance(each, torch.Tensor) else None for each in self.leaves]
        classes = [each[-1] for each in self.leaves if isinstance(each, tuple)]
        return self.form, kinds, classes, self.containers


Phase = tuple[Kept, ...]


def places_in(model: Any) -> dict[int, Path]:
    """The path of each dict that holds the attributes of one of the model's modules."""
    modules = model.named_modules() if isinstance(model, nn.Module) else ()
    return {
        id(holder): tuple(filter(None, name.split(".")))
        for name, module in modules
        if not isinstance(module, torch.jit.ScriptModule)
        for holder in (vars(module), module._parameters, module._buffers)
    }


@dataclass(frozen=True, slots=True)
class KeptState:
    """`cells` has each cell that a call changes, with an item if it holds a growing list."""

    cells: Mapping[Cell, Any]
    pristine: Pristine
    places: Mapping[int, Path]

    def name_of(self, cell: Cell) -> str:
        while cell.key == WHOLE and (holders := self.pristine.holders(cell.container)):
            cell = holders[0]
        item = ""
        if id(cell.container) not in self.places and (holders := self.pristine.holders(cell.container)):
            cell, item = holders[0], f"[{cell.key!r}]"
        return ".".join([*self.places.get(id(cell.container), ()), str(cell.key)]) + item

    def taken(self, tensors: Tensors) -> tuple[Phase, list[list[Any]]]:
        """The phase that the model is in, and the leaves as they are."""
        open_up(self.cells, tensors)
        is_object = objects_in(self.pristine)
        flat = [
            flatten(cell.get(), lambda value: type(value) is bool or is_object(value)) for cell in self.cells
        ]
        numbers: dict[int, int] = {}

        def kept(form: Form, leaves: list[Any]) -> Kept:
            containers = [*mutables_in(form), *(id(each) for each in leaves if isinstance(each, OpenList))]
            own = tuple(numbers.setdefault(each, len(numbers)) for each in containers)
            return Kept(
                form, list(map(_example, leaves)), tuple(str(type_name(each)) for each in leaves), own
            )

        with unrecorded():
            phase = tuple(kept(*each) for each in flat)
        return phase, [leaves for _, leaves in flat]

    def first(self, tensors: Tensors, holdings: Holdings) -> Phase:
        """The attributes start with the model's very tensors, which may share memory with its others."""
        phase, leaves = self.taken(tensors)
        starts = [
            replace(
                kept,
                leaves=[
                    own if isinstance(own, torch.Tensor) else copy
                    for own, copy in zip(found, kept.leaves, strict=True)
                ],
            )
            for kept, found in zip(phase, leaves, strict=True)
        ]
        tensors.tape.lessons.written.update(
            memory(each) for own in leaves for each in own if isinstance(each, torch.Tensor)
        )
        tensors.holdings = holdings
        list(self.marks(tuple(starts), tensors, is_first=True))
        return phase

    def marks(self, phase: Phase, tensors: Tensors, is_first: bool = False) -> Iterator[list[str]]:
        """The attribute for each leaf. Those of the first phase start with its values."""
        for number, (cell, kept) in enumerate(zip(self.cells, phase, strict=True)):
            is_attribute = isinstance(kept.form, Blank) and id(cell.container) in self.places
            path = (*self.places[id(cell.container)], cell.key) if is_attribute else ()
            yield [
                tensors.holdings.of_state(
                    (number, place, kind), Holding(_start(leaf, is_first), kind, path, self.name_of(cell))
                )
                for place, (leaf, kind) in enumerate(zip(kept.leaves, kept.types, strict=True))
            ]

    def enter(self, phase: Phase, tensors: Tensors, arguments: Arguments) -> dict[str, str]:
        """Give each cell its symbols. The result has the variable that each attribute is read into."""
        read, made, lists = {}, dict[int, Any](), dict[int, OpenList]()
        for cell, kept, marks in zip(self.cells, phase, self.marks(phase, tensors), strict=True):
            leaves: list[Any] = []
            numbers = iter(kept.containers[len(list(mutables_in(kept.form))) :])
            for leaf, mark in zip(kept.leaves, marks, strict=True):
                if isinstance(leaf, torch.Tensor):
                    leaves.append(arguments.tensor(mark, leaf, self.name_of(cell)))
                elif isinstance(leaf, tuple):
                    items = OpenList(tensors, tensors.tape.assign(mark).target, *leaf)
                    leaves.append(lists.setdefault(next(numbers), items))
                else:
                    leaves.append(symbol(tensors.tape, tensors.tape.assign(mark).target, leaf))
                read[mark] = code_of(leaves[-1], tensors)
            cell.set(filled(kept.form, iter(leaves), made))
        return read

    def leave(self, tensors: Tensors, read: Mapping[str, str]) -> Phase:
        """Write the state back to the attributes."""
        phase, leaves = self.taken(tensors)
        holders = Counter(memory(each) for own in leaves for each in own if isinstance(each, torch.Tensor))
        for marks, values in zip(self.marks(phase, tensors), leaves, strict=True):
            for mark, value in zip(marks, values, strict=True):
                code = code_of(value, tensors)
                if isinstance(value, torch.Tensor):
                    # `weight_norm` stores its weight, which can be folded if a copy is stored.
                    if holders[memory(value)] == 1 and tensors.is_own_constant(value):
                        code = f"_aten.clone({code})"
                    else:
                        tensors.becomes_state(value)
                if code != read.get(mark):
                    tensors.tape.assign(code, target=mark)
        return phase


def _example(leaf: Any) -> Any:
    if isinstance(leaf, OpenList):
        return leaf.examples, leaf.sample, None, leaf.seems
    return leaf.detach().clone() if isinstance(leaf, torch.Tensor) else example_of(leaf)


def _start(leaf: Any, is_first: bool) -> Any:
    """What only a later phase reads starts empty, so that the file keeps nothing of the example."""
    if isinstance(leaf, tuple):
        return list(leaf[0]) if is_first else []
    if is_first:
        return leaf
    return leaf.new_empty(0) if isinstance(leaf, torch.Tensor) else type(leaf)()
