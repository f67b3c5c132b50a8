"""The operators, indices and comprehensions of an interpreted function, where Python's need a value."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import nn

from scriptref.save.specialiser import creation, interception, sequences, symbols
from scriptref.save.specialiser.branching import Flow, fork
from scriptref.save.specialiser.chance import Chance
from scriptref.save.specialiser.holdings import Holding
from scriptref.save.specialiser.lessons import Site
from scriptref.save.specialiser.lists import OpenList, common_sample, type_name
from scriptref.save.specialiser.looping import repeat
from scriptref.save.specialiser.operators import any_varies
from scriptref.save.specialiser.strays import Strays
from scriptref.save.specialiser.symbols import IntSymbol, Symbol, is_number, negated
from scriptref.save.specialiser.tape import is_torchs

_SEQUENCES = (list, tuple, nn.ModuleList, nn.Sequential, nn.ParameterList)
_Over = Callable[[Iterable[Any]], Any]
_MOST_COMPARED = 32
"""A test for one of so many numbers is written as comparisons, which every runtime has."""


class Lifts:
    def __init__(self, flow: Flow, chance: Chance, strays: Strays) -> None:
        self.changing = strays.will_change
        self.flow, self.tensors, self.tape, self._chance = flow, flow.tensors, flow.tensors.tape, chance

    def will_advance(self, iterator: object) -> None:
        if hasattr(type(iterator), "__next__"):
            self._chance.will_advance(iterator)
            self.flow.will_advance(iterator)

    def any_or_all(self, start: bool, join: Callable[[Any, Any], Any], items: Any) -> Any:
        if sequences.open_span(items, self.tensors):
            return self.folded(items, start, lambda found, each: join(found, self.truth(each)))
        found: Any = start
        for test in map(self.truth, items):
            if test is (not start):
                return test
            found = test if found is start else join(found, test)
        return found

    def folded(self, items: Any, start: Any, step: Callable[[Any, Any], Any]) -> Any:
        own = {"value": start}
        line = self.tape.line
        self.loop_over(
            items, (line.file, line.number, -1), own, lambda item: own.update(value=step(own["value"], item))
        )
        return own["value"]

    def loop_over(self, items: Any, site: Site, own: dict[str, Any], body: Callable[[Any], object]) -> None:
        """`own` has the loop's variables. With a symbol for its "stopped", the body can end it."""
        span = sequences.span_of(items, self.tensors)
        assert span
        if not self.flow.may_keep(site):
            for item in span:
                body(item)
            return

        def one_round() -> None:
            index, own["index"] = own["index"], own["index"] + 1
            body(span.item(index))

        own["index"] = 0
        with self.flow.reaching(own):
            repeat(
                self.flow,
                site,
                lambda: self.both(own["index"] < span.length, negated(own.get("stopped", False))),
                one_round,
                is_over_items=True,
            )

    @staticmethod
    def both(first: Any, second: Any) -> Any:
        return second if first is True else first if second is True else first & second

    def truth(self, value: Any = False) -> Any:
        """A bool, or a symbol for one."""
        if isinstance(value, torch.Tensor):
            return self.tensors.number(value, bool)
        if isinstance(value, OpenList):
            value = value.length
        return symbols.truth(value) if isinstance(value, Symbol) else bool(value)

    def negated(self, value: Any) -> Any:
        return negated(self.truth(value))

    def choose(self, site: Site, test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        return fork(self.flow, site, self.truth(test), then, otherwise)

    def either(self, site: Site, is_or: bool, is_test: bool, first: Any, second: Callable[[], Any]) -> Any:
        """`first or second()`, or the same with `and`. Of one that `is_test`, only the truth counts."""
        test = self.truth(first)
        ways: list[Callable[[], Any]] = (
            [lambda: is_or, lambda: self.truth(second())] if is_test else [lambda: first, second]
        )
        return fork(self.flow, site, test, *(ways if is_or else ways[::-1]))

    def compare(self, name: str, first: Any, second: Any) -> Any:
        """`==`, `is` and `in`. Python's own would take a list's items one decision at a time."""
        if name == "Is" and self._may_be_one(first, second):
            code = f"{self.tensors[first].code} is {self.tensors[second].code}"
            return symbols.symbol(self.tape, self.tape.computed(code), False)
        if name == "Is":
            flags = [each for each in (first, second) if type_name(each) == "bool"]
            return first == second if len(flags) == 2 and Symbol in map(type, flags) else first is second
        is_plain = type(second) in (list, tuple, torch.Size, set, frozenset, range)
        if name == "In":
            if type(first) is IntSymbol and is_plain and len(second) > _MOST_COMPARED:
                return self._is_among(first, second)
            if is_plain and is_number(first) and any_varies([first, list(second)[:99]], self.tensors):
                return self.any_or_all(False, operator.or_, [first == each for each in second])
            return first in second
        are_alike = (
            is_plain
            and isinstance(first, list if type(second) is list else tuple)
            and isinstance(second, list | tuple)
        )
        if are_alike and not isinstance(first, OpenList) and all(map(is_number, (*first, *second))):
            pairs = [a == b for a, b in zip(first, second, strict=False) if a is not b]
            same = len(first) == len(second) and self.any_or_all(True, operator.and_, pairs)
            return same if name == "Eq" else negated(same)
        return first == second if name == "Eq" else first != second

    def _is_among(self, number: Any, items: Any) -> Any:
        if isinstance(items, range):
            low, high = sorted((items[0], items[-1]))
            return (number >= low) & (number <= high) & ((number - low) % abs(items.step) == 0)
        if any(type(each) is not int for each in items):
            return self.any_or_all(False, operator.or_, [number == each for each in items])
        held = self.tensors.holdings.of_state(tuple(items), Holding(list(items), "List[int]"))
        return symbols.computed(items.__contains__, f"{{}} in {held}", number)

    def _may_be_one(self, first: Any, second: Any) -> bool:
        """Two tensors that are one on some inputs. torch's own layers ask that only to save time."""
        if first is second or not all(isinstance(each, torch.Tensor) for each in (first, second)):
            return False
        pair, tensors = {id(first), id(second)}, self.tensors
        is_open = pair <= tensors.arguments or not pair.isdisjoint(tensors.may_be_others)
        return is_open and not is_torchs(self.tape.statement.file)

    def as_index(self, value: Any) -> Any:
        """torch would ask a list for its length, before it lets us see the call."""
        is_numbers = isinstance(value, OpenList) and value.seems is list and type_name(value) == "List[int]"
        return creation.tensor_of(self.tensors, value, torch.int64) if is_numbers else value

    def item(self, container: Any, index: Any) -> Any:
        """`container[index]`."""
        if type(container) is torch.Tensor:
            # Old releases would take the value of a symbol in the index.
            return interception.call(self.tensors, torch.Tensor.__getitem__, container, index)
        is_sequence = isinstance(container, _SEQUENCES) and not isinstance(container, OpenList)
        if is_sequence and isinstance(index, torch.Tensor):
            index = self.tensors.number(index, int)
        is_open = isinstance(index, Symbol) and (is_sequence or type(container) is dict)
        return self._chosen(container, index) if is_open else container[index]

    def _chosen(self, container: Any, index: Any) -> Any:
        if isinstance(container, list | tuple) and (sample := common_sample(container)) is not None:
            return OpenList.of(self.tensors, container, sample)[index]
        if index.counts and self.tape.loops:
            return container[index.pinned()]
        keys = (
            [each for each in container if is_number(each)]
            if type(container) is dict
            else range(len(container))
        )
        is_there = (
            self.compare("In", index, list(keys))
            if type(container) is dict
            else (index >= -len(keys)) & (index < len(keys))
        )
        if not isinstance(is_there, Symbol) or not is_there.value:
            return container[index]
        self.tape.take_branch(is_there.code, True, "check")
        key = index if type(container) is dict else index % len(keys)
        return container[next((each for each in keys[:-1] if key == each), keys[-1])]

    def size(self, value: Any, name: str, index: int) -> Any:
        """`value.shape[index]` or `value.size()[index]`, which is right for any rank."""
        if isinstance(value, torch.Tensor):
            return self.tensors.size(value, index)
        return value.shape[index] if name == "shape" else value.size()[index]

    def unpacked(self, items: Any, count: int) -> Any:
        """The items that `a, b = map(f, items)` goes over, of which Python takes no other `count`."""
        is_right = isinstance(items, OpenList) and len(items.examples) == count
        return items.fixed(is_check=True) if is_right else items

    def iterable(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return sequences.iterable(self.tensors, function, *arguments, **keywords)

    def comprehend(self, site: Site, items: Any, whole: _Over, *parts: _Over) -> Any:
        """A list comprehension or a generator, given as a function of what its first loop goes over.

        If that loop has a test, `parts` are the comprehension without it, and one of the test alone.
        """
        span = sequences.open_span(items, self.tensors)
        if not span or not self.flow.may_keep(site):
            return whole(items)
        comprehension, tests = parts or (whole, lambda _: [True])
        with self.flow.tentatively() as (_, roll_back), self.tape.aside(), self.flow.imagining():
            try:
                sample = common_sample(comprehension([span.item(0)]))
            except IndexError:
                sample = None
            roll_back()
        if sample is None:
            raise self.tape.lessons.give_up(site)
        own = {"items": OpenList.of(self.tensors, (), sample)}

        def one_round(item: Any) -> None:
            self.choose(
                site, tests([item])[0], lambda: own["items"].extend(comprehension([item])), lambda: None
            )

        self.loop_over(span, site, own, one_round)
        return own["items"]
