"""Lists of tensors or of numbers whose length the inputs decide."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import torch

from scriptref.save.specialiser.program import Branching
from scriptref.save.specialiser.symbols import example, is_number, literal, symbol
from scriptref.save.specialiser.tape import quoted
from scriptref.save.specialiser.tensors import BOTH, Origin, Tensors, Tracked, running_instruction, twin


def type_name(value: Any) -> str | None:
    """TorchScript's type for a value that a variable can hold."""
    if isinstance(value, OpenList):
        return f"List[{type_name(value.sample)}]"
    if isinstance(value, torch.Tensor):
        return "Tensor"
    return type(example(value)).__name__ if is_number(value) else None


def code_of(value: Any, tensors: Tensors) -> str:
    """Of a value that has a `type_name`."""
    if isinstance(value, OpenList):
        return value.code
    return tensors[value].code if isinstance(value, torch.Tensor) else literal(value)


def example_of(value: Any) -> Any:
    if isinstance(value, OpenList):
        return value.examples
    return value if isinstance(value, torch.Tensor) else example(value)


def common_sample(items: Iterable[Any]) -> Any:
    """One of some tensors or numbers, if they all have one type."""
    by_type = {type_name(each): each for each in items}
    if len(by_type) != 1 or None in by_type or isinstance(sample := by_type.popitem()[1], OpenList):
        return None
    return example_of(sample)


def class_of(items: list[Any] | deque[Any]) -> type:
    """What an open list seems to be, if it stands for these."""
    return _deque_class(items.maxlen) if isinstance(items, deque) else list


@cache
def _deque_class(longest: int | None) -> type:
    return type("deque", (deque,), {"longest": longest})


class OpenList(list[Any]):
    """It holds the example's items. A `sample` stands in for those that the example lacks.

    With `origins`, the ranks and dtypes of its tensors follow from those inputs'. It may be a `parameter`.
    """

    def __init__(
        self,
        tensors: Tensors,
        code: str,
        examples: Iterable[Any],
        sample: Any,
        origins: frozenset[Origin] | None = None,
        seems: type = list,
        parameter: str = "",
    ) -> None:
        super().__init__(examples)
        self._parameter = parameter
        self.tensors, self.code, self.sample, self.origins, self.seems = tensors, code, sample, origins, seems

    @classmethod
    def of(cls, tensors: Tensors, items: Iterable[Any], sample: Any) -> "OpenList":
        """A new list in the file, with these items."""
        made = cls(tensors, "", (), sample)
        made.code = tensors.tape.assign(f"torch.jit.annotate({type_name(made)}, [])").target
        made.extend(items)
        return made

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.seems

    @property
    def examples(self) -> list[Any]:
        return list(super().__iter__())

    @property
    def length(self) -> Any:
        tape = self.tensors.tape
        return symbol(tape, tape.assign(f"_aten.len({self.code})").target, super().__len__())

    def alike(self, code: str, examples: Iterable[Any]) -> "OpenList":
        target = self.tensors.tape.assign(code).target
        return OpenList(self.tensors, target, examples, self.sample, self.origins, self.seems)

    def _item(self, code: str, value: Any, has_effect: bool = False) -> Any:
        tape = self.tensors.tape
        target = tape.assign(code, has_effect).target
        if not isinstance(value, torch.Tensor):
            return symbol(tape, target, value, from_values=True, counts=bool(tape.loops))
        tracked = Tracked(
            twin(value),
            target,
            True,
            self.origins or frozenset(),
            BOTH if self.origins is None else frozenset(),
        )
        return self.tensors.track(tracked)

    def _example_at(self, index: int) -> Any:
        examples, tape = self.examples, self.tensors.tape
        if -len(examples) <= index < len(examples):
            return examples[index]
        if not tape.is_imagining:
            tape.failure = tape.refusal("the code goes on after an index was out of a list's range")
            raise IndexError("list index out of range")
        return self.sample

    def _taken_in(self, value: Any) -> str:
        if type_name(value) != type_name(self.sample):
            raise self.tensors.tape.refusal("a list whose length varies gets items of several types")
        if isinstance(value, torch.Tensor):
            self.origins = None
            self.tensors.may_escape(value)
            self.tensors.may_share(self.tensors[value].tensor, self.sample)
        return code_of(value, self.tensors)

    def _number(self, index: Any) -> Any:
        return self.tensors.number(index, int) if isinstance(index, torch.Tensor) else index

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            index = self._number(index)
            return self._item(f"{self.code}[{literal(index)}]", self._example_at(example(index)))
        parts = [self._number(each) for each in (index.start, index.stop, index.step)]
        text = ":".join("" if each is None else literal(each) for each in parts)
        window = slice(*(each if each is None else example(each) for each in parts))
        return self.alike(f"{self.code}[{text.removesuffix(':')}]", self.examples[window])

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            raise self.tensors.tape.refusal("a slice of a list whose length varies is assigned")
        self._do(f"{self.code}[{literal(index := self._number(index))}] = {self._taken_in(value)}")
        super().__setitem__(example(index), example_of(value))

    def __delitem__(self, index: Any) -> None:
        if isinstance(index, slice):
            raise self.tensors.tape.refusal("a slice of a list whose length varies is deleted")
        self.pop(index)

    def _do(self, statement: str) -> None:
        self._note_change()
        self.tensors.tape.assign(statement, True, "")

    def _note_change(self) -> None:
        if self._parameter:
            self.tensors.tape.lessons.changed_arguments.setdefault(self._parameter, self.tensors.tape.line)

    def append(self, value: Any) -> None:
        self._do(f"{self.code}.append({self._taken_in(value)})")
        super().append(example_of(value))
        self._drop_surplus(0)

    def appendleft(self, value: Any) -> None:
        self.insert(0, value)
        self._drop_surplus(-1)

    def popleft(self) -> Any:
        return self.pop(0)

    @property
    def maxlen(self) -> int | None:
        return getattr(self.seems, "longest", None)

    def _drop_surplus(self, end: int) -> None:
        """As a full deque does."""
        if self.maxlen is None:
            return
        tape = self.tensors.tape
        with tape.aside() as dropping:
            self._do(f"{self.code}.pop({end})")
        tape.block.append(Branching(f"_aten.len({self.code}) > {self.maxlen}", dropping, [], tape.line))
        if super().__len__() > self.maxlen:
            super().pop(end)

    def insert(self, index: Any, value: Any) -> None:
        self._do(f"{self.code}.insert({literal(index)}, {self._taken_in(value)})")
        super().insert(example(index), example_of(value))

    def extend(self, items: Iterable[Any]) -> None:
        if isinstance(items, OpenList) and type_name(items) == type_name(self) and self.maxlen is None:
            self._do(f"{self.code}.extend({items.code})")
            self.origins = None
            super().extend(items.examples)
        else:
            for each in items:
                self.append(each)

    def pop(self, index: Any = -1) -> Any:
        self._note_change()
        item = self._item(f"{self.code}.pop({literal(index)})", self._example_at(example(index)), True)
        if self.examples:
            super().pop(example(index))
        return item

    def clear(self) -> None:
        self._do(f"{self.code}.clear()")
        super().clear()

    def reverse(self) -> None:
        self._do(f"{self.code}.reverse()")
        super().reverse()

    def copy(self) -> "OpenList":
        return self.alike(f"{self.code}.copy()", self.examples)

    def __iadd__(self, items: Iterable[Any]) -> Any:  # type: ignore[misc]
        if self.seems is tuple:
            return self + items
        self.extend(items)
        return self

    def __add__(self, items: Any) -> Any:
        (joined := self.copy()).extend(items)
        return joined

    def __radd__(self, items: Any) -> Any:
        joined = OpenList.of(self.tensors, items, self.sample)
        joined.extend(self)
        joined.seems = self.seems
        return joined

    def __bool__(self) -> bool:
        return bool(self.length)

    def __len__(self) -> int:
        return operator.index(self.length)

    def __iter__(self) -> Iterator[Any]:
        """Python gets a fixed number of items, and the file a guard."""
        return self.fixed(running_instruction() == "UNPACK_SEQUENCE")

    def fixed(self, is_check: bool) -> Iterator[Any]:
        """`is_check` says that Python raises for another number of items."""
        tape, count = self.tensors.tape, super().__len__()
        if not tape.is_open or tape.is_muted:
            return iter(self.examples)
        if not is_check:
            tape.ask_to_interpret()
        message = f"takes only inputs for which the list in {quoted(tape.line)} has the length {count}"
        tape.require(f"_aten.len({self.code}) == {count}", "check" if is_check else "decision", message)
        return iter([self[index] for index in range(count)])


def _on_fixed_items(name: str) -> Callable[..., Any]:
    return lambda self, *arguments: getattr(self.seems(iter(self)), name)(*arguments)


def _refused(name: str) -> Callable[..., Any]:
    def method(self: OpenList, *_: object, **__: object) -> None:
        raise self.tensors.tape.refusal(f"`{name}` is called on a list whose length varies")

    return method


for _name in (
    "index",
    "count",
    *(f"__{each}__" for each in ["contains", "eq", "ne", "lt", "le", "gt", "ge", "mul", "rmul", "repr"]),
):
    setattr(OpenList, _name, _on_fixed_items(_name))
for _name in ("sort", "remove", "__imul__"):
    setattr(OpenList, _name, _refused(_name))
OpenList.__reversed__ = lambda self: reversed([*iter(self)])  # type: ignore[method-assign]
