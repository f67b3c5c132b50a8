"""Stand-ins for a model's constants: the compiler needs their types, and never their data.

A tensor becomes a single float, the index of its kind in `KINDS`. An object can't be unpickled without
running its `__setstate__`, so its uses in the code become calls of a function that only declares its type.
"""

import pickle
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scriptref.errors import InputError
from scriptref.models.archive import limits
from scriptref.models.archive.code import mask
from scriptref.models.archive.pickles import Built, FlatDict
from scriptref.models.archive.tensors import KINDS, kind_of

STUB_MODULE = "__torch__._scriptref"
"""Holds the code that scriptref adds to a model's own."""

CLASS_NAME = re.compile(r"__torch__(\.\w+)+", re.ASCII)
TENSOR_RECORD = ("constants/0", struct.pack(f"<{len(KINDS)}f", *range(len(KINDS))))

_USE = re.compile(r"(?<![\w.])CONSTANTS\.c(\d{1,9})\b")
_GROWTH = len(f"{STUB_MODULE}()") - len("CONSTANTS")
_TENSOR_MAKERS = ("torch._utils._rebuild_", "torch._tensor._rebuild_")
_PLAIN_MAKERS = re.compile(
    r"torch\.device|builtins\.complex|torch\.jit\._pickle\.(build_\w+list|restore_type_tag)"
)
_MAX_DEPTH = 100


@dataclass(frozen=True, slots=True)
class Constants:
    """A `constants.pkl` of stand-ins, and the classes of the objects left out of it, by index."""

    pickled: bytes
    objects: dict[int, str]

    def rewrite(self, text: str) -> str:
        """Code, with each use of an object turned into a call."""
        if not self.objects:
            return text
        pieces, end = [], 0
        for use in _USE.finditer(mask(text)):
            if int(use[1]) in self.objects:
                pieces += [text[end : use.start()], f"{STUB_MODULE}.c{use[1]}()"]
                end = use.end()
        return "".join([*pieces, text[end:]])

    def functions(self) -> str:
        """The functions that `rewrite` calls."""
        return "".join(
            f"def c{index}() -> {name}:\n  return uninitialized({name})\n"
            for index, name in self.objects.items()
        )


def offset_as_saved(rewritten: str, offset: int) -> int:
    return offset - _GROWTH * rewritten.count(STUB_MODULE, 0, offset)


def stand_ins(values: object) -> Constants:
    if not isinstance(values, tuple):
        raise InputError("is damaged: constants.pkl doesn't hold a tuple")
    objects = {
        index: value.maker
        for index, value in enumerate(values)
        if isinstance(value, Built) and CLASS_NAME.fullmatch(value.maker)
    }
    pickled = bytearray(pickle.PROTO + b"\x02")
    for piece in _write(tuple(None if index in objects else value for index, value in enumerate(values)), 0):
        pickled += piece
        # Shared references let a small pickle hold a huge value.
        limits.enforce(len(pickled), limits.MAX_CODE_BYTES, "bytes of constants")
    return Constants(bytes(pickled + pickle.STOP), objects)


def empty_object(class_name: str) -> bytes:
    """The pickle of an object with no attributes."""
    body = _global(class_name) + pickle.EMPTY_TUPLE + pickle.NEWOBJ + pickle.EMPTY_DICT + pickle.BUILD
    return pickle.PROTO + b"\x02" + body + pickle.STOP


def _write(value: object, depth: int) -> Iterator[bytes]:
    limits.enforce(depth, _MAX_DEPTH, "nested containers in a constant")
    match value:
        case None | bool():
            yield {None: pickle.NONE, True: pickle.NEWTRUE, False: pickle.NEWFALSE}[value]
        case int() if -(2**63) <= value < 2**63:
            yield pickle.LONG1 + struct.pack("<Bq", 8, value)
        case float():
            yield pickle.BINFLOAT + struct.pack(">d", value)
        case str():
            yield _string(value)
        case tuple():
            yield from _marked(b"", value, pickle.TUPLE, depth)
        case list():
            yield from _marked(pickle.EMPTY_LIST, value, pickle.APPENDS, depth)
        case FlatDict(flat):
            yield from _marked(pickle.EMPTY_DICT, flat, pickle.SETITEMS, depth)
        case Built(maker) if maker.startswith(_TENSOR_MAKERS):
            yield _TENSORS[kind_of(value)]
        case Built(maker, state) if _PLAIN_MAKERS.fullmatch(maker):
            yield _global(maker)
            yield from _write(state, depth + 1)
            yield pickle.REDUCE
        case _:
            what = value.maker[:200] if isinstance(value, Built) else type(value).__name__
            raise InputError(f"has a constant that can't be inspected without loading it: {what}")


def _marked(before: bytes, items: Sequence[object], after: bytes, depth: int) -> Iterator[bytes]:
    yield before + pickle.MARK
    for item in items:
        yield from _write(item, depth + 1)
    yield after


def _string(text: str) -> bytes:
    data = text.encode(errors="surrogateescape")
    return pickle.BINUNICODE + struct.pack("<I", len(data)) + data


def _global(name: str) -> bytes:
    module, _, attribute = name.rpartition(".")
    return pickle.GLOBAL + f"{module}\n{attribute}\n".encode()


def _tensor(index: int) -> bytes:
    """A float with no dimensions, kept in `TENSOR_RECORD`."""
    storage = _string("storage") + _global("torch.FloatStorage") + _string("0") + _string("cpu")
    storage = pickle.MARK + storage + pickle.BININT1 + bytes([len(KINDS)]) + pickle.TUPLE + pickle.BINPERSID
    layout = pickle.BININT1 + bytes([index]) + pickle.EMPTY_TUPLE * 2 + pickle.NEWFALSE + pickle.NONE
    arguments = pickle.MARK + storage + layout + pickle.TUPLE
    return _global("torch._utils._rebuild_tensor_v2") + arguments + pickle.REDUCE


_TENSORS = {kind: _tensor(index) for index, kind in enumerate(KINDS)}
