"""Whether two results are the same, and if not, in what they differ."""

import cmath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch

Aspect = Literal["value", "shape", "length", "requires_grad", "dtype", "type"]
"""`dtype` also stands for a tensor's layout. `type` is the class of a number or a container, such as a
list for a tuple, where the values are equal."""

_FUTURE: Any = torch.futures.Future.__base__
_HELD_AS_INTS = (torch.dtype, torch.layout, torch.memory_format, torch.qscheme)

# Tight enough for doubles to show a value that went through a float32.
_PRECISIONS = {torch.float64: 1e-11, torch.complex128: 1e-11, torch.float16: 2e-3, torch.bfloat16: 2e-2}
_USUAL_PRECISION = 1e-5
_LEAST_SCALES, _GREATEST_SCALE = (0.01, 0.1), 10.0
"""The bounds on the size that an element near zero is taken to have been computed from."""
_LEAST_MASK = 5e3
"""An element this large may be a mask's -1e4 or -1e9, which says nothing of the size of the others."""
_GRADIENT_PRECISION, _GRADIENT_SCALE = 1e-3, 0.1


@dataclass(frozen=True, slots=True)
class Mismatch:
    """The parts of two results that differ. As text, it is the rest of a sentence about the second result."""

    aspect: Aspect
    expected: Any
    got: Any

    @property
    def is_only_of_type(self) -> bool:
        return self.aspect in ("dtype", "type")

    def __str__(self) -> str:
        expected, got = self.expected, self.got
        match self.aspect:
            case "shape":
                return f"has the shape {list(got.shape)} where Python's has {list(expected.shape)}"
            case "length":
                return f"has {len(got)} items where Python's has {len(expected)}"
            case "requires_grad":
                return f"{'requires' if got.requires_grad else 'has no'} gradient, unlike Python's"
            case "dtype":
                names = ("layout", "dtype")[expected.dtype != got.dtype]
                return f"is {getattr(got, names)} where Python's is {getattr(expected, names)}"
            case "type":
                return f"is of type {type(got).__name__} where Python's is {type(expected).__name__}"
        if torch.is_tensor(expected) and torch.is_tensor(got):
            first, second = (plain(each).to(torch.complex128) for each in (expected, got))
            gaps = (first - second).abs()[(first != second) & ~(first.isnan() & second.isnan())]
            return f"differs from Python's by up to {float(gaps.max()):.3g}"
        return f"is {_shown(got)} where Python's is {_shown(expected)}"


def compare(
    expected: Any, got: Any, ignoring: Collection[Aspect] = (), *, differentiated: bool = False
) -> Mismatch | None:
    """The first difference in a value, or else the first in a type.

    Where a graph is `differentiated`, the executor has formulas of its own, and more rounding is forgiven.
    """
    lesser = None
    for each in _mismatches(expected, got, differentiated):
        if each.aspect not in ignoring:
            if not each.is_only_of_type:
                return each
            lesser = lesser or each
    return lesser


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """A dense tensor of ordinary numbers, on the CPU."""
    tensor = tensor.detach().dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    return (tensor.to(torch.complex64) if tensor.dtype == torch.complex32 else tensor).cpu()


def _mismatches(expected: Any, got: Any, differentiated: bool) -> Iterator[Mismatch]:
    if isinstance(expected, _HELD_AS_INTS) and type(got) is int:
        return
    if torch.is_tensor(expected) and torch.is_tensor(got):
        yield from _of_tensors(expected, got, differentiated)
    elif isinstance(expected, _FUTURE) and isinstance(got, _FUTURE):
        yield from _mismatches(expected.wait(), got.wait(), differentiated)
    elif isinstance(expected, Mapping) and isinstance(got, Mapping):
        if len(expected) != len(got):
            yield Mismatch("length", expected, got)
        else:
            yield from _mismatches(list(expected.items()), list(got.items()), differentiated)
    elif isinstance(got, list | tuple) and hasattr(expected, "__iter__") and not isinstance(expected, str):
        yield from _of_sequences(expected, got, differentiated)
    elif type(got) is tuple and not got:
        # An operator that returns nothing gives an empty tuple.
        if expected is not None:
            yield Mismatch("type", expected, got)
    elif not _are_equal(expected, got):
        yield Mismatch("value", expected, got)
    elif type(expected) is not type(got):
        yield Mismatch("type", expected, got)


def _of_sequences(expected: Any, got: Sequence[object], differentiated: bool) -> Iterator[Mismatch]:
    items = [] if torch.is_tensor(expected) and not expected.dim() else list(expected)
    if len(items) != len(got):
        yield Mismatch("length", items, got)
        return
    for pair in zip(items, got, strict=True):
        yield from _mismatches(*pair, differentiated)
    # A size is a list in TorchScript, and a named tuple comes back as another class.
    usual = tuple if isinstance(expected, tuple) else type(expected)
    if not isinstance(got, (list, torch.Size) if isinstance(expected, torch.Size) else usual):
        yield Mismatch("type", expected, got)


def _of_tensors(expected: torch.Tensor, got: torch.Tensor, differentiated: bool) -> Iterator[Mismatch]:
    if expected.is_nested or got.is_nested:
        yield from _mismatches(list(expected.unbind()), list(got.unbind()), differentiated)
        return
    if expected.shape != got.shape:
        yield Mismatch("shape", expected, got)
        return
    if expected.requires_grad != got.requires_grad:
        yield Mismatch("requires_grad", expected, got)
    if not (expected.is_meta or got.is_meta or _are_close(plain(expected), plain(got), differentiated)):
        yield Mismatch("value", expected, got)
    if (expected.dtype, expected.layout) != (got.dtype, got.layout):
        yield Mismatch("dtype", expected, got)


def _are_close(expected: torch.Tensor, got: torch.Tensor, differentiated: bool) -> bool:
    """An element may be off by a share of its own size, and of the usual size of the elements that are off.

    Large terms that cancel leave more error, so the largest element raises that a little. A mask's doesn't.
    """
    precision = _PRECISIONS.get(expected.dtype, _USUAL_PRECISION)
    if expected.dtype != got.dtype:
        expected, got, precision = expected.to(torch.complex128), got.to(torch.complex128), _USUAL_PRECISION
    if expected.equal(got):
        return True
    if not (expected.is_floating_point() or expected.is_complex()):
        return False
    off = (expected != got) & ~(expected.isnan() & got.isnan())
    if not off.any():
        return True
    sizes = expected.abs().double().nan_to_num(0.0, 0.0)
    largest = float(sizes.masked_fill(sizes >= _LEAST_MASK, 0).max())
    low, high = _LEAST_SCALES
    least = min(max(largest / 100, low), high, largest or low)
    usual = sizes[off & (sizes < _LEAST_MASK)]
    scale = min(max(float((usual if usual.numel() else sizes[off]).median()), least), _GREATEST_SCALE)
    allowed = precision * scale
    if differentiated:
        # It also sums in another order, which shows where large terms cancel.
        cancelled = 4 * torch.finfo(expected.dtype).eps * float(sizes.max())
        precision = max(precision, _GRADIENT_PRECISION)
        allowed = max(allowed, _GRADIENT_PRECISION * _GRADIENT_SCALE, cancelled)
    return got[off].allclose(expected[off], rtol=precision, atol=allowed)


def _are_equal(expected: Any, got: Any) -> bool:
    expected, got = (
        each.item() if torch.is_tensor(each) and each.numel() == 1 else each for each in (expected, got)
    )
    if torch.is_tensor(expected) or torch.is_tensor(got):
        return False
    if not all(isinstance(each, int | float | complex) for each in (expected, got)):
        return bool(expected == got)
    is_exact = isinstance(expected, int) and (isinstance(got, int) or expected.bit_length() > 53)
    if expected == got or is_exact:
        return bool(expected == got)
    first, second = complex(expected), complex(got)
    parts = ((first.real, second.real), (first.imag, second.imag))
    return cmath.isclose(first, second) or all(cmath.isclose(a, b) or (a != a and b != b) for a, b in parts)


def _shown(value: object) -> str:
    return "a tensor" if torch.is_tensor(value) else repr(value)[:60]
