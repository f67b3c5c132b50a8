"""All that a model's code can reach: noting it, finding what a run changed, and putting it back."""

import array
import pickle
import random
import sys
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import nn

from scriptref.usercode.sources import is_installed

ABSENT: Any = object()
"""The value of a cell that doesn't exist."""
WHOLE = "*"
"""The key of the one cell of a list, a deque or a set. Its value is a tuple of the items."""

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device})
_STANDARD_HOLDERS = ("argparse", "types", "collections")
"""Other objects of the standard library, such as loggers, lead to the whole process."""


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    """An item of a dict, the items of a list, or an attribute of a class, a closure or an object with
    slots.
    """

    container: Any
    key: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cell) and self.container is other.container and self.key == other.key

    def __hash__(self) -> int:
        return hash((id(self.container), self.key))

    def get(self) -> Any:
        return _contents(self.container).get(self.key, ABSENT)

    def set(self, value: Any) -> None:
        container, base = self.container, _sequence_class(self.container)
        if base:
            base.clear(container)
            (set.update if base is set else base.extend)(container, value)
        elif isinstance(container, dict):
            container.pop(self.key, None) if value is ABSENT else container.__setitem__(self.key, value)
        else:
            delattr(container, self.key) if value is ABSENT else setattr(container, self.key, value)


def _sequence_class(container: object) -> Any:
    return next((each for each in (list, deque, set) if issubclass(type(container), each)), None)


def _contents(container: Any) -> dict[Any, Any]:
    if isinstance(container, dict):
        return dict((OrderedDict if type(container) is OrderedDict else dict).items(container))
    if base := _sequence_class(container):
        return {WHOLE: tuple(base.__iter__(container))}
    if isinstance(container, type):
        return {name: value for name, value in vars(container).items() if not name.startswith(("__", "_abc"))}
    found = {}
    for name in ("cell_contents",) if isinstance(container, CellType) else _slots(container):
        with suppress(AttributeError, ValueError):
            found[name] = getattr(container, name)
    return found


def _slots(value: object) -> list[str]:
    return [
        name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ()) if name[:2] != "__"
    ]


def is_same(first: Any, second: Any) -> bool:
    return first is second or (type(first) is type(second) and type(first) in _ATOMS and first == second)


def _is_own(module: object) -> bool:
    return (
        not is_installed(file)
        if (file := getattr(module, "__file__", None))
        else getattr(module, "__name__", "") == "__main__"
    )


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _names(each)


class HeapState:
    """The contents of every container that `roots` lead to, through the user's own functions and classes too.

    `streams` are what changes without a container to show it: iterators, random generators and arrays.
    """

    def __init__(self, roots: Iterable[object]) -> None:
        self._contents: dict[int, tuple[Any, dict[Any, Any]]] = {}
        self._reached: dict[int, object] = {}
        self.tensors: list[torch.Tensor] = []
        self.streams: dict[int, Any] = {}
        waiting = list(roots)
        while waiting:
            value = waiting.pop()
            if type(value) not in _ATOMS and id(value) not in self._reached:
                self._reached[id(value)] = value
                waiting += self._inside(value)
        self._states = [
            (each, state) for each in self.streams.values() if (state := _state_of(each)) is not None
        ]

    def has(self, value: object) -> bool:
        return id(value) in self._reached

    def follows(self, value: object) -> bool:
        """Whether a change to it would be found."""
        holders = (value, getattr(value, "__dict__", None) if self.has(value) else None)
        return id(value) in self.streams or any(id(each) in self._contents for each in holders)

    def _noted(self, container: Any) -> Iterable[Any]:
        contents = _contents(container)
        self._contents[id(container)] = container, contents
        return tuple(contents[WHOLE] if _sequence_class(container) else contents.values())

    def _inside(self, value: Any) -> Iterable[Any]:
        cls = type(value)
        package = str(cls.__module__).partition(".")[0]
        if issubclass(cls, torch.Tensor):
            self.tensors.append(value)
            return [vars(value)]
        if issubclass(cls, tuple | frozenset):
            return tuple(value)
        if issubclass(cls, dict | list | deque | set | CellType):
            return self._noted(value)
        if cls is FunctionType:
            return self._of_function(value)
        if issubclass(cls, type):
            is_own = _is_own(sys.modules.get(value.__module__)) or value.__module__ not in sys.modules
            return [*self._noted(value), vars(value).get("__call__"), *value.__bases__] if is_own else ()
        if issubclass(cls, ModuleType):
            return self._of_globals(vars(value), vars(value)) if _is_own(value) else ()
        if cls in (MethodType, partial, staticmethod, classmethod, property):
            return [
                getattr(value, name, None)
                for name in ("__self__", "__func__", "func", "args", "keywords", "fget")
            ]
        if package == "numpy" or issubclass(cls, Iterator | random.Random | bytearray | array.array):
            self.streams[id(value)] = value
        elif package != "scriptref" and (
            package not in sys.stdlib_module_names
            or package in _STANDARD_HOLDERS
            or _is_own(sys.modules.get(package))
        ):
            attributes = object.__getattribute__(value, "__dict__") if cls.__dictoffset__ else None
            return [cls, attributes, *(self._noted(value) if _slots(value) else ())]
        return ()

    def _of_function(self, function: FunctionType) -> list[Any]:
        if is_installed(function.__code__.co_filename):
            return [getattr(function, "__wrapped__", None)]
        parts = [function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function)]
        return [*parts, *self._of_globals(function.__globals__, _names(function.__code__))]

    def _of_globals(self, scope: dict[str, Any], names: Iterable[str]) -> list[Any]:
        """Only those that the code names, since a script's others may be a whole data set."""
        if id(scope) not in self._contents:
            self._noted(scope)
        return [dict.get(scope, name) for name in names if not name.startswith("__")]

    def before(self, cell: Cell) -> Any:
        return self._contents[id(cell.container)][1].get(cell.key, ABSENT)

    def changed(self) -> list[Cell]:
        found = []
        for container, old in self._contents.values():
            if not old and isinstance(container, dict) and not dict.__len__(container):
                continue
            new = _contents(container)
            if _sequence_class(container):
                first, second = old[WHOLE], new[WHOLE]
                if len(first) != len(second) or not all(map(is_same, first, second)):
                    found.append(Cell(container, WHOLE))
            else:
                keys = (key for key in {**old, **new} if key not in ("__warningregistry__", "__builtins__"))
                found += (
                    Cell(container, key)
                    for key in keys
                    if not is_same(old.get(key, ABSENT), new.get(key, ABSENT))
                )
        return found

    def cells(self) -> Iterator[tuple[Cell, Any]]:
        """Each with the value that it had."""
        for container, contents in self._contents.values():
            yield from ((Cell(container, key), value) for key, value in contents.items())

    def holders(self, value: object) -> list[Cell]:
        return [cell for cell, each in self.cells() if each is value]

    def advanced(self) -> list[Any]:
        """The arrays and random generators that have changed, and the dicts that are in another order."""
        return [*(each for each, state in self._states if _state_of(each) != state), *self._reordered()]

    def _reordered(self) -> Iterator[dict[Any, Any]]:
        for container, old in self._contents.values():
            if len(old) < 2 or type(container) not in (dict, OrderedDict, defaultdict):
                continue
            if [key for key in container if key in old] != [key for key in old if key in container]:
                yield container

    def restore(self) -> None:
        for cell in self.changed():
            cell.set(self.before(cell))
        for container in self._reordered():
            for key in self._contents[id(container)][1]:
                container[key] = container.pop(key)
        for stream, state in self._states:
            if _state_of(stream) != state:
                _set_state(stream, state)


def are_equal(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Exactly, with one NaN as good as another."""
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    return first.equal(second) or (first.is_floating_point() and first.allclose(second, 0, 0, equal_nan=True))


class Pristine(HeapState):
    """The same, with a copy of the values in each tensor."""

    def __init__(self, roots: Iterable[object]) -> None:
        super().__init__(roots)
        plain = (
            each
            for each in self.tensors
            if each.layout == torch.strided and not nn.parameter.is_lazy(each) and not each.is_meta
        )
        self._tensors = [(each, each.data, each.detach().clone()) for each in plain]

    def written(self) -> list[torch.Tensor]:
        return [tensor for tensor, _, values in self._tensors if not are_equal(tensor.detach(), values)]

    def has_changed(self) -> bool:
        """A tensor that was replaced by an equal one, as a hook may do on every call, is no change."""

        def is_news(cell: Cell) -> bool:
            pair = self.before(cell), cell.get()
            return not (
                all(isinstance(each, torch.Tensor) and each.layout == torch.strided for each in pair)
                and are_equal(*pair)
            )

        return any(map(is_news, self.changed())) or bool(self.written() or self.advanced())

    def restore(self) -> None:
        super().restore()
        for tensor, data, values in self._tensors:
            if tensor.data_ptr() != data.data_ptr() or tensor.shape != data.shape:
                tensor.data = data
            if not are_equal(data, values):
                data.copy_(values)


def _state_of(stream: Any) -> bytes | None:
    """Of an array or a random generator. An iterator has none to give."""
    if type(stream).__name__ == "ndarray":
        return None if stream.dtype.hasobject else stream.tobytes()
    if isinstance(stream, bytearray | array.array):
        return pickle.dumps(stream)
    if isinstance(stream, random.Random):
        return None if isinstance(stream, random.SystemRandom) else pickle.dumps(stream.getstate())
    return pickle.dumps(bits.state) if (bits := _bit_generator(stream)) else None


def _set_state(stream: Any, state: bytes) -> None:
    if isinstance(stream, random.Random):
        stream.setstate(pickle.loads(state))
    elif isinstance(stream, bytearray | array.array):
        stream[:] = pickle.loads(state)
    elif bits := _bit_generator(stream):
        bits.state = pickle.loads(state)
    else:
        stream[...] = sys.modules["numpy"].frombuffer(state, stream.dtype).reshape(stream.shape)


def _bit_generator(stream: object) -> Any:
    """NumPy's `Generator` has it under the first name, and its `RandomState` under the second."""
    return getattr(stream, "bit_generator", getattr(stream, "_bit_generator", None))
