"""What a loop goes over, where the inputs decide its length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import torch

from scriptref.save.specialiser.lists import OpenList
from scriptref.save.specialiser.operators import aten
from scriptref.save.specialiser.symbols import Symbol, example, greatest, least, literal
from scriptref.save.specialiser.tensors import Tensors


@dataclass(frozen=True, slots=True)
class Span:
    """`length` is a symbol or an int, and may be below zero. `item` takes either."""

    length: Any
    item: Callable[[Any], Any]

    def __iter__(self) -> Iterator[Any]:
        count = self.length.pinned("the number of items") if isinstance(self.length, Symbol) else self.length
        return map(self.item, range(count))


def span_of(value: Any, tensors: Tensors) -> Span | None:
    """For a range, a tensor or an open list."""
    if isinstance(value, Span):
        return value
    if isinstance(value, OpenList):
        return Span(value.length, value.__getitem__)
    if isinstance(value, range):
        return Span(len(value), lambda index: value.start + index * value.step)
    if isinstance(value, torch.Tensor):
        return Span(tensors.size(value, 0), lambda index: aten(tensors, "select", value, 0, index))
    return None


def open_span(value: Any, tensors: Tensors) -> Span | None:
    span = span_of(value, tensors)
    return span if span and isinstance(span.length, Symbol) else None


def iterable(tensors: Tensors, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """A call in a loop's header."""
    if function is range:
        return _range(tensors, *arguments)
    spans = [span_of(each, tensors) for each in (arguments if function is zip else arguments[:1])]
    known = [each for each in spans if each]
    is_open = any(isinstance(each.length, Symbol) for each in known)
    if not is_open or function not in (enumerate, zip, reversed) or (keywords and function is not enumerate):
        return function(*(list(each) if isinstance(each, Span) else each for each in arguments), **keywords)
    if len(known) < len(spans):
        return _zipped_with_plain(arguments, spans)
    first = known[0]
    if function is enumerate:
        (start,) = (*arguments[1:], *keywords.values()) or (0,)
        return Span(first.length, lambda index: (index + start, first.item(index)))
    if function is reversed:
        return Span(first.length, lambda index: first.item(first.length - 1 - index))
    return Span(
        reduce(least, (each.length for each in known)),
        lambda index: tuple(each.item(index) for each in known),
    )


def _zipped_with_plain(arguments: tuple[Any, ...], spans: list[Span | None]) -> Iterator[tuple[Any, ...]]:
    """As with modules, which no loop of the file can go over. Each round decides whether there is an item."""

    def items(span: Span) -> Iterator[Any]:
        index = 0
        while index < span.length:
            yield span.item(index)
            index += 1

    plain = [
        len(each)
        for each, span in zip(arguments, spans, strict=True)
        if not span and hasattr(each, "__len__")
    ]
    rounds = [range(min(plain))] if plain else []
    zipped = zip(
        *rounds,
        *(items(span) if span else each for each, span in zip(arguments, spans, strict=True)),
        strict=False,
    )
    return (each[len(rounds) :] for each in zipped)


def _range(tensors: Tensors, *bounds: Any) -> Any:
    numbers = [tensors.number(each, int) if isinstance(each, torch.Tensor) else each for each in bounds]
    plain = range(*map(example, numbers))
    if not any(isinstance(each, Symbol) for each in numbers):
        return plain
    start, stop, step = (0, numbers[0], 1) if len(numbers) == 1 else (*numbers, 1)[:3]
    if type(start) is type(step) is int and (start, step) == (0, 1):
        return Span(stop, lambda index: index)
    if type(start) is int and not start and isinstance(stop, Symbol) and stop.code == literal(step):
        # Code that works in segments goes over the whole in this way.
        tensors.tape.require(f"{stop.code} != 0", "check", "can't go over a range with a step of zero")
        return range(1)
    return Span(greatest(-((start - stop) // step), 0), lambda index: start + index * step)
