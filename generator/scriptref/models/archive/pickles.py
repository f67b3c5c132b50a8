"""The pickles in an archive, read as plain data: nothing that they name is imported or called.

Python's own unpickler won't do. torch writes strings that aren't UTF-8 and treats BUILD as REDUCE, and a
few crafted bytes make `pickle` allocate gigabytes or overflow the C stack.
"""

import pickle
import struct
from dataclasses import dataclass, field
from typing import Any

from scriptref.errors import InputError

_NUMBERS = {pickle.BININT1: "<B", pickle.BININT2: "<H", pickle.BININT: "<i", pickle.BINFLOAT: ">d"}
_STRINGS = {pickle.BINUNICODE: "<I", pickle.BINUNICODE8: "<Q"}
_PUTS = {pickle.BINPUT: "<B", pickle.LONG_BINPUT: "<I"}
_GETS = {pickle.BINGET: "<B", pickle.LONG_BINGET: "<I"}
_LAYOUTS = {code: struct.Struct(layout) for code, layout in (_NUMBERS | _STRINGS | _PUTS | _GETS).items()}
_SINGLETONS = {pickle.NONE: None, pickle.NEWTRUE: True, pickle.NEWFALSE: False, pickle.EMPTY_TUPLE: ()}
_SHORT_TUPLES = {pickle.TUPLE1: 1, pickle.TUPLE2: 2, pickle.TUPLE3: 3}


@dataclass(frozen=True, slots=True)
class Global:
    """A class or function that a pickle names, such as `torch.FloatStorage`."""

    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Built:
    """What unpickling would make of `state`: an object of the class `maker`, or that function's result."""

    maker: str
    state: Any


@dataclass(frozen=True, slots=True, eq=False)
class FlatDict:
    """A dict, as its keys and values in turn. Its keys are never hashed."""

    flat: list[Any]


@dataclass(frozen=True, slots=True)
class Storage:
    """The data of a tensor: its storage type, such as `FloatStorage`, its record, and its device."""

    type: str
    key: str
    device: str


@dataclass(slots=True)
class Pickle:
    value: Any = None
    globals: set[str] = field(default_factory=set)
    storages: set[Storage] = field(default_factory=set)


def read_pickle(data: bytes, record: str) -> Pickle:
    """The contents of a pickle that uses only the opcodes that TorchScript's unpickler knows."""
    reader = _Unpickler(data)
    try:
        return reader.run()
    except (LookupError, ValueError, struct.error) as error:
        raise InputError(f"is damaged: {record} can't be unpickled at byte {reader.at}") from error


class _Unpickler:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        self.result = Pickle()

    def run(self) -> Pickle:
        """The commonest opcodes are read in line, since a debug record has tens of thousands."""
        data, stack = self.data, self.stack
        while (code := data[self.at : self.at + 1]) != pickle.STOP:
            self.at += len(code)
            if layout := _LAYOUTS.get(code):
                (number,) = layout.unpack_from(data, self.at)
                self.at += layout.size
                if code in _NUMBERS:
                    stack.append(number)
                elif code in _PUTS:
                    self.memo[number] = stack[-1]
                elif code in _GETS:
                    stack.append(self.memo[number])
                else:
                    stack.append(self.take(number).decode(errors="surrogateescape"))
            elif code in _SINGLETONS:
                stack.append(_SINGLETONS[code])
            elif size := _SHORT_TUPLES.get(code):
                stack[-size:] = [(stack[-size], *stack[len(stack) - size + 1 :])]
            else:
                self.step(code)
        (self.result.value,) = self.stack
        return self.result

    def step(self, code: bytes) -> None:
        stack = self.stack
        match code:
            case pickle.PROTO:
                self.take(1)
            case pickle.MARK:
                self.marks.append(len(stack))
            case pickle.LONG1:
                stack.append(int.from_bytes(self.take(self.take(1)[0]), "little", signed=True))
            case pickle.TUPLE:
                stack.append(tuple(self.since_mark()))
            case pickle.EMPTY_LIST | pickle.LIST:
                stack.append(self.since_mark() if code == pickle.LIST else [])
            case pickle.EMPTY_DICT | pickle.DICT:
                stack.append(FlatDict(self.since_mark() if code == pickle.DICT else []))
            case pickle.APPENDS | pickle.SETITEMS:
                self.extend(self.since_mark())
            case pickle.SETITEM:
                self.extend([stack.pop(-2), stack.pop()])
            case pickle.GLOBAL:
                stack.append(Global(f"{self.line()}.{self.line()}"))
                self.result.globals.add(stack[-1].name)
            case pickle.NEWOBJ:
                stack.pop()
            case pickle.REDUCE | pickle.BUILD if isinstance(stack[-2], Global):
                stack.append(Built(stack.pop(-2).name, stack.pop()))
            case pickle.BINPERSID:
                stack.append(self.storage(stack.pop()))
            case _:
                raise ValueError(code)

    def extend(self, items: list[Any]) -> None:
        match self.stack[-1]:
            case list(target) | FlatDict(target):
                target += items
            case _:
                raise ValueError("not a container")

    def storage(self, identifier: object) -> Storage:
        match identifier:
            case ("storage", Global(name), str(key), str(device), *_):
                storage = Storage(name.removeprefix("torch."), key, device[:80])
                self.result.storages.add(storage)
                return storage
        raise ValueError("not a storage")

    def since_mark(self) -> list[Any]:
        start = self.marks.pop()
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def line(self) -> str:
        return self.take(self.data.index(b"\n", self.at) + 1 - self.at)[:-1].decode()

    def take(self, count: int) -> bytes:
        taken = self.data[self.at : self.at + count]
        if len(taken) < count:
            raise ValueError("ends early")
        self.at += count
        return taken
