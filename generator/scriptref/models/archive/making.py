"""How a saved model was made: which of its code is a trace, and on what inputs."""

import re
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct

from scriptref.errors import InputError
from scriptref.models.archive import limits
from scriptref.models.archive.container import Container
from scriptref.models.archive.pickles import Built, FlatDict, Storage, read_pickle

_INPUTS = "traced_inputs.pkl"
# The tracer keeps a Python stack for each node, and the compiler the source. A loaded model that is saved
# again has its saved code as a source, where `self` has a type.
_STACK = re.compile(rb"\(\d+\): [\w<>]+\n")
_SOURCE = re.compile(rb"def (\w+)\((?!self: __torch__)")
_DTYPES = {
    "Float": "float32",
    "Double": "float64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Bool": "bool",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
}
_MAX_TENSORS = 1000


class ExampleInput(Struct, frozen=True):
    """A tensor that a method was traced on."""

    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True, slots=True)
class Provenance:
    """What the debug record of some code holds: Python stacks, and the source of the `compiled` functions."""

    has_stacks: bool = False
    compiled: frozenset[str] = frozenset()


def provenance(container: Container, record: str) -> Provenance:
    """Raises if the debug record is damaged, since loading unpacks it too."""
    compiled: set[str] = set()
    has_stacks, last = False, b""
    for chunk in container.chunks(record):
        window, last = last + chunk, chunk[-300:]
        has_stacks = has_stacks or bool(_STACK.search(window))
        compiled.update(name.decode() for name in _SOURCE.findall(window))
    return Provenance(has_stacks, frozenset(compiled))


def example_inputs(container: Container) -> dict[str, tuple[ExampleInput, ...]]:
    """The tensors of each traced method's example, in order. Loading ignores this record, damaged or not."""
    if _INPUTS in container.records:
        with suppress(InputError):
            table = read_pickle(container.read(_INPUTS, limits.MAX_PICKLE_BYTES), _INPUTS).value
            match table.state if isinstance(table, Built) else (table,):
                case (FlatDict(flat), *_):
                    pairs = zip(flat[::2], flat[1::2], strict=False)
                    return {name: _tensors(value) for name, value in pairs if isinstance(name, str)}
    return {}


def _tensors(value: object) -> tuple[ExampleInput, ...]:
    found, waiting = [], [value]
    # Shared references let a small pickle hold a huge value.
    for _ in range(10 * _MAX_TENSORS):
        match waiting.pop() if waiting else None:
            case Built(_, (Storage(stored), _, tuple(shape), *_)) if all(type(it) is int for it in shape):
                name = stored.removesuffix("Storage")
                found.append(ExampleInput(_DTYPES.get(name, name.lower()[:20]), shape[:64]))
            case Built(_, state):
                waiting.append(state)
            case FlatDict(items) | list(items) | tuple(items):
                waiting += reversed(items[:_MAX_TENSORS])
        if not waiting:
            break
    return tuple(found[:_MAX_TENSORS])
