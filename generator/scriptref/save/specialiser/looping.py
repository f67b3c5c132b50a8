"""Keep a loop whose length the inputs decide: find what its body changes, and carry that round."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from scriptref.backend.compiler_state import replaced
from scriptref.save.heap import ABSENT, Cell, HeapState
from scriptref.save.specialiser.branching import FAILURES, Flow, changed_cells
from scriptref.save.specialiser.lessons import Site
from scriptref.save.specialiser.lists import code_of, type_name
from scriptref.save.specialiser.program import Repetition
from scriptref.save.specialiser.scopes import Locals, Unjoined
from scriptref.save.specialiser.structures import (
    Form,
    are_one,
    filled,
    flatten,
    grown_lists,
    objects_in,
    open_up,
    placeholder,
    variable_like,
)
from scriptref.save.specialiser.symbols import Symbol, example, literal
from scriptref.save.specialiser.tape import quoted
from scriptref.save.specialiser.tensors import memory

Test = Callable[[], Symbol | bool]
_FIRST_ROUNDS, _MOST_PASSES = 2, 8


class _Reshaped(Exception):
    """A round gives a variable another type, as the first does to `total = 0`."""


def repeat(
    flow: Flow, site: Site, test: Test, body: Callable[[], object], is_over_items: bool = False
) -> None:
    """`while test(): body()`. First rounds that differ from the others are written out."""
    tape = flow.tensors.tape
    for done in range(_FIRST_ROUNDS + 1):
        if (first := test()) is False:
            return
        try:
            _Loop(flow, site, first, test, body).write()
            return
        except _Reshaped:
            if isinstance(first, Symbol) and first.value and is_over_items and not done:
                message = (
                    f"takes only inputs for which the loop in {quoted(tape.line)} has something to go over"
                )
                tape.require(first.code, "kind", message)
            if not first:
                return
            body()
    raise tape.lessons.give_up(site)


@dataclass(slots=True)
class _Carried:
    """The form of a cell's value, and by their places in it, the leaves that change with all that they
    held.
    """

    form: Form
    leaves: list[Any]
    changing: dict[int, list[Any]] = field(default_factory=dict)
    is_new: bool = False
    variables: dict[int, str] = field(default_factory=dict)


@dataclass(slots=True)
class _Loop:
    flow: Flow
    site: Site
    first: Symbol | bool
    test: Test
    body: Callable[[], object]
    carried: dict[Cell, _Carried] = field(default_factory=dict)
    growing: dict[Cell, Any] = field(default_factory=dict)
    unjoined: set[Cell] = field(default_factory=set)

    def write(self) -> None:
        flow, tape = self.flow, self.flow.tensors.tape
        statement = tape.statement
        with flow.tentatively() as (entry, roll_back):
            for _ in range(_MOST_PASSES):
                try:
                    with tape.aside() as before:
                        is_settled = self._try(entry)
                except _Reshaped:
                    roll_back()
                    raise
                except FAILURES:
                    break
                finally:
                    tape.statement = statement
                if is_settled:
                    tape.block += before
                    self._finish(entry)
                    return
                roll_back()
        raise tape.lessons.give_up(self.site)

    def _try(self, entry: HeapState) -> bool:
        """Write the loop as it is known so far. False if its body shows that more of it changes."""
        flow, tensors, tape = self.flow, self.flow.tensors, self.flow.tensors.tape
        open_up(self.growing, tensors)
        for cell, each in self.carried.items():
            self._enter(cell, each, entry)
        going, line = tape.assign(literal(self.first)).target, tape.line
        settled = {memory(each) for each in entry.tensors} - tensors.written
        with flow.tentatively() as (start, roll_back), tape.aside() as body, flow.imagining():
            with replaced(tape, "loops", [*tape.loops, self.site]):
                self.body()
                again = self.test()
            flow.require_none_advanced(start)
            news = [self._learn(cell, start, entry) for cell in changed_cells(start)]
            if any(news) or not settled.isdisjoint(tensors.written):
                return False
            # Each is read before any is set, as in `a, b = b, a`.
            values = {going: tape.assign(literal(again)).target}
            for cell, each in self.carried.items():
                leaves = flatten(cell.get(), objects_in(entry))[1]
                values |= {
                    name: tape.assign(code_of(leaves[n], tensors)).target
                    for n, name in each.variables.items()
                }
            for target, value in values.items():
                tape.assign(value, target=target)
            roll_back()
        tape.block.append(Repetition(going, body, line))
        return True

    def _enter(self, cell: Cell, carried: _Carried, entry: HeapState) -> None:
        tensors = self.flow.tensors
        if not carried.is_new:
            carried.form, carried.leaves = flatten(cell.get(), objects_in(entry))
        leaves = list(carried.leaves)
        for place, later in carried.changing.items():
            code = placeholder(leaves[place]) if carried.is_new else code_of(leaves[place], tensors)
            carried.variables[place] = target = tensors.tape.assign(code).target
            leaves[place] = variable_like(tensors, target, [leaves[place], *later], counts=True)
        cell.set(filled(carried.form, iter(leaves)))

    def _learn(self, cell: Cell, start: HeapState, entry: HeapState) -> bool:
        """Take note of a change that one round made. Whether it was news."""
        if cell in self.unjoined:
            return False
        if grown := {
            each: item for each, item in grown_lists(cell, start).items() if each not in self.growing
        }:
            self.growing |= grown
            return True
        (old_form, old), (form, new) = (
            flatten(each, objects_in(entry)) for each in (start.before(cell), cell.get())
        )
        is_local = isinstance(cell.container, Locals)
        is_unset = (
            entry.before(cell) is ABSENT or type(entry.before(cell)) is Unjoined
            if entry.has(cell.container)
            else False
        )
        if is_local and is_unset and cell not in self.carried:
            self.carried[cell] = _Carried(form, new, {place: [] for place in range(len(new))}, is_new=True)
            return True
        if old_form != form and is_local and is_unset:
            del self.carried[cell]
            self.unjoined.add(cell)
            return True
        if old_form != form:
            raise _Reshaped
        if not entry.has(cell.container):
            # It is inside a value that is carried, and is read with that.
            return self._learn_inside(entry, start)
        return self._note(cell, form, old, new)

    def _note(self, cell: Cell, form: Form, old: list[Any], new: list[Any]) -> bool:
        changing = self.carried.setdefault(cell, _Carried(form, old)).changing
        is_news = False
        for place, (first, second) in enumerate(zip(old, new, strict=True)):
            if not are_one(first, second) and (place not in changing or self._widens(first, second)):
                changing.setdefault(place, []).append(second)
                is_news = True
        return is_news

    def _learn_inside(self, entry: HeapState, start: HeapState) -> bool:
        """Every leaf of what is carried may change, since it isn't known which of them this cell is."""
        count = sum(len(each.changing) for each in self.carried.values())
        for each in self.carried.values():
            each.changing = {place: each.changing.get(place, []) for place in range(len(each.leaves))}
        return count < sum(len(each.changing) for each in self.carried.values())

    def _widens(self, carried: Any, later: Any) -> bool:
        """Whether a later round's tensor may have a rank or a dtype that the first one's doesn't tell of."""
        if not isinstance(later, torch.Tensor):
            return False
        first, second = self.flow.tensors[carried], self.flow.tensors[later]
        return not (second.unsure <= first.unsure and second.origins <= first.origins)

    def _finish(self, entry: HeapState) -> None:
        """Run the loop as Python does, for the example's values after it."""
        tensors, tape = self.flow.tensors, self.flow.tensors.tape
        with tape.aside(), replaced(tape, "keeps_control", False), replaced(tape, "loops", []):
            going = self.first
            # The values on a way that isn't taken may never end the loop.
            while example(going) and not tape.is_imagining:
                self.body()
                going = self.test()
        made: dict[int, Any] = {}
        values = [flatten(cell.get(), objects_in(entry)) for cell in self.carried]
        for (cell, each), (form, leaves) in zip(self.carried.items(), values, strict=True):
            if form != each.form:
                raise tape.lessons.give_up(self.site)
            for place, name in each.variables.items():
                like = [leaves[place], each.leaves[place], *each.changing[place]]
                leaves[place] = variable_like(
                    tensors, name, [n for n in like if type_name(n)], counts=bool(tape.loops)
                )
            cell.set(filled(form, iter(leaves), made))
        for cell in self.unjoined:
            cell.set(Unjoined(self.site))
