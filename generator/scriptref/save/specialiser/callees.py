"""What an interpreted function calls in place of `int`, `len`, `max` and the like, which need values."""

import math
import operator
import sys
from collections.abc import Callable
from functools import cache, partial, reduce
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import Any

import torch

from scriptref.save.heap import HeapState
from scriptref.save.specialiser import creation, interception, sequences, symbols
from scriptref.save.specialiser.chance import Chance
from scriptref.save.specialiser.lessons import Unrepeatable
from scriptref.save.specialiser.lifts import Lifts
from scriptref.save.specialiser.lists import OpenList, type_name
from scriptref.save.specialiser.operators import any_varies, parts_of
from scriptref.save.specialiser.program import SourceLine
from scriptref.save.specialiser.strays import Strays
from scriptref.save.specialiser.symbols import Symbol, is_number
from scriptref.save.specialiser.tape import ENTRANCE, calling_frames, is_plumbing
from scriptref.save.specialiser.tensors import memory
from scriptref.usercode.evidence import function_behind
from scriptref.usercode.sources import is_installed

_CACHED = type(cache(len))


@cache
def _is_users(code: CodeType) -> bool:
    """A nested function is interpreted with the one around it."""
    is_written = not (is_installed(code.co_filename) or is_plumbing(code.co_filename))
    return is_written and ENTRANCE not in code.co_names and "<" not in code.co_qualname


def _better(is_least: bool, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """As Python's `min` and `max`, which keep the first if either is NaN."""
    return torch.where(second < first if is_least else second > first, second, first)


def _running_line() -> SourceLine:
    frame = next(calling_frames())
    return SourceLine(frame.f_code.co_filename, frame.f_lineno)


def _with_values(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    return function(*map(_value_of, arguments), **{name: _value_of(each) for name, each in keywords.items()})


def _value_of(value: Any) -> Any:
    if type(value) in (list, tuple, torch.Size, OpenList):
        return value.__class__([_value_of(each) for each in value])
    return symbols.pinned(value)


class Callees:
    def __init__(self, lifts: Lifts, chance: Chance, strays: Strays) -> None:
        self._lifts, self._chance, self._strays = lifts, chance, strays
        self._tensors, self._tape = lifts.tensors, lifts.tape
        self._known: dict[Any, Callable[..., Any]] = {
            int: partial(self._converted, int, symbols.as_int),
            float: partial(self._converted, float, symbols.as_float),
            bool: self._lifts.truth,
            len: self._length,
            range: self._listed,
            type: self._type,
            min: partial(self._extreme, symbols.least),
            max: partial(self._extreme, symbols.greatest),
            any: partial(self._lifts.any_or_all, False, operator.or_),
            all: partial(self._lifts.any_or_all, True, operator.and_),
            sum: self._sum,
            list: partial(self._copied, list),
            tuple: partial(self._copied, tuple),
            torch.Size.numel: math.prod,
            **{function: partial(self._of_numbers, lifted) for function, lifted in symbols.OF_MATH.items()},
            **{each: partial(self._rounded, each) for each in (math.ceil, math.floor)},
        }
        if numpy := sys.modules.get("numpy"):
            self._known[numpy.prod] = lambda sizes: (
                math.prod(sizes) if isinstance(sizes, list | tuple) else NotImplemented
            )

    def instead_of(self, function: Any) -> Any:
        """What to call in its place."""
        if drawing := self._chance.instead_of(function):
            return drawing
        if function is torch.manual_seed:
            return self._seed
        if function is torch.is_grad_enabled or function is torch.is_inference_mode_enabled:
            return partial(self._mode, function)
        if getattr(function, "__module__", None) == "_heapq":
            return partial(self._on_heap, function)
        if isinstance(getattr(function, "__func__", function), _CACHED):
            return partial(self._from_cache, function)
        self._meet(function)
        self._strays.will_call(function)
        if function is isinstance:
            return self._is_instance
        if function is next:
            return self._next
        if (
            isinstance(owner := getattr(function, "__self__", None), torch.Size)
            and function.__name__ == "numel"
        ):
            return partial(math.prod, owner)
        if function is torch.Tensor or type(function) is type(torch.FloatTensor):
            return partial(self._made, function)
        is_plain = type(function) in (type, BuiltinFunctionType) or type(function).__module__ == "numpy"
        if is_plain and function in self._known:
            return partial(self._if_varying, self._known[function], function)
        if self._tape.lessons.plain and _running_line() in self._tape.lessons.plain:
            return partial(_with_values, function)
        if type(function) is BuiltinFunctionType and isinstance(owner, torch.Tensor):
            return partial(self._with_flags, getattr(torch.Tensor, function.__name__), owner)
        if type(function) is BuiltinFunctionType and str(function.__module__).startswith("torch"):
            return partial(self._with_flags, function)
        return function

    def _meet(self, function: Any) -> None:
        """Interpret the user's own functions, also those on a way that no example takes."""
        inner = function_behind(function)
        inner = inner.__func__ if type(inner) is MethodType else inner
        if type(inner) is FunctionType and _is_users(inner.__code__):
            self._tape.lessons.interpreted.add(inner.__code__)

    def _if_varying(
        self, lifted: Callable[..., Any], function: Any, /, *arguments: Any, **keywords: Any
    ) -> Any:
        if function in (min, max) and arguments and hasattr(arguments[0], "__next__"):
            arguments = (list(arguments[0]), *arguments[1:])
        takes_these = not keywords and (
            len(arguments) == 1 or function in (min, max, sum, range, *symbols.OF_MATH)
        )
        is_lifted = takes_these and (function in (any, all) or any_varies(arguments, self._tensors))
        if is_lifted and (result := lifted(*arguments)) is not NotImplemented:
            return result
        return function(*arguments, **keywords)

    def _with_flags(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """torch's parser takes a symbol for a number, but not for a bool."""
        if any(type(each) is Symbol for each in (*arguments, *keywords.values())):
            return interception.call(self._tensors, function, *arguments, **keywords)
        return function(*arguments, **keywords)

    def _made(self, cls: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if keywords or not any_varies(arguments, self._tensors):
            return cls(*arguments, **keywords)
        dtype = torch.get_default_dtype() if cls is torch.Tensor else cls.dtype
        return creation.by_old_constructor(self._tensors, arguments, dtype)

    def _type(self, value: Any) -> Any:
        if name := self._tensors.floats.get(id(value)):
            self._tape.lessons.typed.add(name)
        return value.__class__ if isinstance(value, Symbol | OpenList) else NotImplemented

    def _is_instance(self, value: Any, classes: Any) -> bool:
        """A caller may give an int where the file takes a float, and torch would convert it unseen."""
        if id(value) in self._tensors.floats and isinstance(0, classes) != isinstance(0.0, classes):
            self._type(value)
        if isinstance(value, torch.Tensor) and type(torch.FloatTensor) in map(type, parts_of(classes)):
            self._tensors.ask(value, "dtype")
        return isinstance(value, classes)

    def _seed(self, seed: Any) -> torch.Generator:
        seed = self._converted(int, symbols.as_int, seed)
        self._tape.assign(f"_aten.manual_seed({symbols.literal(seed)})", True, "")
        return torch.default_generator.manual_seed(symbols.example(seed))

    def _mode(self, question: Callable[[], bool]) -> Any:
        """The caller sets it, unless the model has turned gradients off. A library asks only to save work."""
        if is_installed(self._tape.line.file):
            return question()
        if question is torch.is_inference_mode_enabled:
            message = "a file can't tell whether inference mode is on"
            raise Unrepeatable(message, self._tape.line, "Pass a flag to say so.")
        return question() and symbols.symbol(self._tape, self._tape.computed("_aten.is_grad_enabled()"), True)

    def _from_cache(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        self._tensors.outliving.update(map(memory, HeapState([result]).tensors))
        return result

    def _on_heap(self, function: Any, heap: Any, /, *arguments: Any) -> Any:
        """Its C code would go straight to the example's items."""
        if isinstance(heap, OpenList):
            raise self._tape.refusal("`heapq` is given a list whose length varies", "Use `torch.topk`.")
        return function(heap, *arguments)

    def _next(self, iterator: Any, *default: Any) -> Any:
        self._lifts.will_advance(iterator)
        return next(iterator, *default)

    def _converted(self, kind: type, of_number: Callable[[Any], Any], value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensors.number(value, kind)
        return of_number(value) if is_number(value) else NotImplemented

    def _of_numbers(self, lifted: Callable[..., Any], *values: Any) -> Any:
        return lifted(*(self._converted(float, lambda each: each, value) for value in values))

    def _rounded(self, function: Callable[[Any], int], value: Any) -> Any:
        return function(self._tensors.number(value, float) if isinstance(value, torch.Tensor) else value)

    def _length(self, value: Any) -> Any:
        return span.length if (span := sequences.span_of(value, self._tensors)) else NotImplemented

    def _listed(self, *bounds: Any) -> Any:
        """A range that no loop goes over, as in `x[range(n), range(n)]`."""
        span = sequences.iterable(self._tensors, range, *bounds)
        if not isinstance(span, sequences.Span):
            return span
        return span.item(torch.arange(symbols.greatest(span.length, 0))).tolist()

    def _copied(self, cls: type, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            value = value.unbind(0)
        if not isinstance(value, OpenList):
            return NotImplemented
        (copy := value.copy()).seems = cls
        return copy

    def _extreme(self, better: Callable[[Any, Any], Any], *values: Any) -> Any:
        """Numbers of two types, and tensors, are left to Python, whose every comparison is a decision."""
        items = values[0] if len(values) == 1 else values
        if isinstance(items, OpenList | torch.Tensor):
            first = items[0]
            if isinstance(first, torch.Tensor):
                return self._lifts.folded(items, first, partial(_better, better is symbols.least))
            return self._lifts.folded(items, first, better)
        kinds = {type_name(each) for each in items}
        return reduce(better, items) if kinds in ({"int"}, {"float"}) else NotImplemented

    def _sum(self, items: Any, start: Any = 0) -> Any:
        return (
            self._lifts.folded(items, start, operator.add)
            if sequences.open_span(items, self._tensors)
            else NotImplemented
        )
