"""Calls like the user's own, on which a file that has fixed something would show it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

import torch

from scriptref.usercode.calls import ModelCall, can_be_varied, seed, with_other_sizes, with_other_values

Trial = tuple[str, ModelCall]
"""How it differs from the user's call, and the call."""

_Change = Callable[[torch.Tensor], torch.Tensor]

OF_ANOTHER_DTYPE = {
    f"tensors of {each}": each for each in (torch.uint8, torch.bool, torch.int64, torch.float32)
}
_RESHAPED: dict[str, _Change] = {
    "float64 in place of float32": lambda each: each.double() if each.dtype == torch.float32 else each,
    "slices of larger tensors": lambda each: torch.stack([each] * 2, -1)[..., 0],
    "one more dimension than your example has": lambda each: torch.stack([each] * 2),
    "one dimension fewer than your example has": lambda each: each[0] if each.numel() > 1 else each,
    "transposed tensors": lambda each: each.mT.contiguous().mT if each.dim() > 1 else each,
}
_TWICE = "one tensor for several arguments"
_AN_INT, _A_BOOL = "an int in place of a float", "a bool in place of a number"
_A_PARAMETER = "a Parameter in place of a tensor"
OF_ANOTHER_TYPE = (_AN_INT, _A_BOOL, _A_PARAMETER)
"""torch converts such an argument, so no file can tell."""
OF_ANOTHER_KIND = (_TWICE, *OF_ANOTHER_TYPE, *_RESHAPED, *OF_ANOTHER_DTYPE)
"""A file may raise on these trials, which is a limit. It may not give another result."""

_LARGEST_SIZE = 100_000
_OF_FLOATS: dict[str, _Change] = {
    "large values": lambda each: torch.randn_like(each) * 100,
    "negative values": lambda each: -torch.rand_like(each) * 3,
    "values between 0 and 1": torch.rand_like,
    "zeros": torch.zeros_like,
    "large positive values": lambda each: torch.rand_like(each) * 2000,
    "small values": lambda each: torch.randn_like(each) / 100,
    "half of the values zero": lambda each: torch.randn_like(each).relu(),
}
_OF_INTS: dict[str, _Change] = {
    "other integers": lambda each: torch.randint_like(each, min(int(each.min()), 0), int(each.max()) + 1),
    "the largest integer everywhere": lambda each: torch.full_like(each, int(each.max())),
    "larger integers": lambda each: each * 2,
    "the smallest integer everywhere": lambda each: torch.full_like(each, int(each.min())),
    "negative integers": lambda each: each * -1,
}


def trials_like(call: ModelCall) -> Iterator[Trial]:
    """The kinds take turns, so that a slow model, which gets only the first few, gets some of each."""
    if can_be_varied(call):
        sizes = _sizes(call)
        # Each dimension at 1 comes first, since an export decides for larger sizes without a word.
        yield from islice(sizes, max((each.dim() for each in call.tensors), default=0))
        yield from in_turn([_values(call), sizes, _numbers(call, _others_than), _kinds(call)])


def trials_near(call: ModelCall, thresholds: Sequence[float], growth: float) -> Iterator[Trial]:
    """Values, sizes and numbers at each threshold and beyond. A size grows at most `growth` times."""
    if can_be_varied(call):
        yield from in_turn([_near(call, each, growth) for each in thresholds])


def in_turn(kinds: Sequence[Iterator[Trial]]) -> Iterator[Trial]:
    """A kind ends where torch can't compute a trial, as for a dtype that has no arithmetic."""

    def computable(trials: Iterator[Trial]) -> Iterator[Trial]:
        with suppress(RuntimeError, ValueError):
            yield from trials

    return (each for found in zip_longest(*map(computable, kinds)) for each in found if each)


def _near(call: ModelCall, threshold: float, growth: float) -> Iterator[Trial]:
    def filled(value: float, count: int | None, tensor: torch.Tensor) -> torch.Tensor:
        new = tensor.new_zeros(tensor.numel(), dtype=torch.float64)
        new[:count] = value
        return _as_before(new.view(tensor.shape), tensor)

    def scaled(tensor: torch.Tensor) -> torch.Tensor:
        return _as_before(tensor.detach() * 4 * threshold, tensor) if tensor.is_floating_point() else tensor

    def with_size(group: set[tuple[int, int]], size: int) -> Trial:
        return _sizes_of(resized := _resized(call, group, lambda _: size)), resized

    yield f"values around {threshold}", call.with_tensors(scaled)
    yield f"one value of {threshold} among zeros", call.with_tensors(partial(filled, threshold, 1))
    is_size = type(threshold) is int and 0 < threshold <= _LARGEST_SIZE
    for size in (int(threshold) + 1, int(threshold)) if is_size else ():
        for group in _by_dimension(call.tensors):
            if all(size <= growth * call.tensors[index].size(dim) for index, dim in group):
                yield with_size(group, size)
    for value in (threshold * 2, threshold):
        yield f"{value} everywhere", call.with_tensors(partial(filled, value, None))
        yield from _numbers(call, partial(_as_numbers_like, value))


def _as_numbers_like(number: float, value: Any) -> list[Any]:
    return [type(value)(number)] if type(value) in (int, float) else []


def _values(call: ModelCall) -> Iterator[Trial]:
    yield "other values", with_other_values(call)
    floats = [(what, change, torch.Tensor.is_floating_point) for what, change in _OF_FLOATS.items()]
    ints = [(what, change, _is_whole) for what, change in _OF_INTS.items()]
    for number, (what, change, fits) in enumerate(
        (each for pair in zip_longest(floats, ints) for each in pair if each), 2
    ):
        if any(map(fits, call.tensors)):
            seed(number)
            changed = call.with_tensors(partial(_changed, change, fits))
            yield what, replace(changed, seed=number)


def _changed(change: _Change, fits: Callable[[torch.Tensor], bool], tensor: torch.Tensor) -> torch.Tensor:
    return _as_before(change(tensor.detach()), tensor) if fits(tensor) else tensor


def _is_whole(tensor: torch.Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex()) and tensor.numel() > 0


def _as_before(new: torch.Tensor, old: torch.Tensor) -> torch.Tensor:
    return new.to(old.dtype).requires_grad_(old.requires_grad)


def _sizes(call: ModelCall) -> Iterator[Trial]:
    """Sizes that have to agree are changed together: by their place, by their value, and in one tensor
    alone.
    """
    tensors, seen = call.tensors, {str([each.shape for each in call.tensors])}
    places = _places(tensors)
    by_dim = _by_dimension(tensors)
    by_size = [
        {each for each in places if tensors[each[0]].size(each[1]) == size}
        for size in sorted({tensors[n].size(dim) for n, dim in places})
    ]
    groups = [*by_dim, *by_size, {each for each in places if each[1] > 1}, *({each} for each in places)]
    resized = (
        _resized(call, group, size)
        for size in (
            lambda n: n * 2 + 1,
            lambda n: 1,
            lambda n: n + 1,
            lambda n: n * 4,
            lambda n: max(n // 2, 1),
        )
        for group in groups
    )
    others = (each for pair in zip_longest(with_other_sizes(call), resized) for each in pair if each)
    for each in chain((_resized(call, group, lambda n: 1) for group in by_dim), others):
        if (shapes := str([tensor.shape for tensor in each.tensors])) not in seen:
            seen.add(shapes)
            yield _sizes_of(each), each


def _sizes_of(call: ModelCall) -> str:
    return f"the sizes {', '.join(str(list(tensor.shape)) for tensor in call.tensors)}"


def _places(tensors: list[torch.Tensor]) -> list[tuple[int, int]]:
    """The number of each tensor, with each of its dimensions."""
    return [(index, dim) for index, each in enumerate(tensors) for dim in range(each.dim()) if each.size(dim)]


def _by_dimension(tensors: list[torch.Tensor]) -> list[set[tuple[int, int]]]:
    places = _places(tensors)
    return [{each for each in places if each[1] == dim} for dim in sorted({dim for _, dim in places})]


def _resized(call: ModelCall, group: set[tuple[int, int]], size: Callable[[int], int]) -> ModelCall:
    """The new elements repeat the old ones, and floats are then moved a little."""
    indices = iter(range(len(call.tensors)))
    seed(len(group))

    def change(tensor: torch.Tensor) -> torch.Tensor:
        index, new = next(indices, -1), tensor.detach()
        for dim in (dim for own, dim in group if own == index):
            new = new.index_select(dim, torch.arange(size(new.size(dim)), device=new.device) % new.size(dim))
        return _as_before(new * (1 - torch.rand_like(new) / 4) if new.is_floating_point() else new, tensor)

    return call.with_tensors(change)


def _kinds(call: ModelCall) -> Iterator[Trial]:
    firsts: dict[object, torch.Tensor] = {}
    shared = call.with_tensors(lambda each: firsts.setdefault((each.shape, each.dtype), each))
    if len(firsts) < len(call.tensors):
        yield _TWICE, shared
    plain = call.with_tensors(torch.Tensor.detach)
    whole = plain.with_tensors(lambda each: each.long() if each.is_floating_point() else each)
    for base in (whole, call):
        yield from ((_AN_INT, each) for _, each in _numbers(base, lambda value: [2] * (type(value) is float)))
    flagged = _numbers(call, lambda value: [True, False] * (type(value) in (int, float)))
    yield from ((_A_BOOL, each) for _, each in flagged)
    for what, change in _RESHAPED.items():
        changed = plain.with_tensors(change)
        if any(old is not new for old, new in zip(plain.tensors, changed.tensors, strict=True)):
            yield what, changed
    for what, dtype in OF_ANOTHER_DTYPE.items():
        for tensor in (each for each in call.tensors if each.dtype != dtype):
            yield what, call.with_tensors(partial(_converted, tensor, dtype))
    yield _A_PARAMETER, plain.with_tensors(partial(torch.nn.Parameter, requires_grad=False))


def _converted(chosen: torch.Tensor, dtype: torch.dtype, tensor: torch.Tensor) -> torch.Tensor:
    """One tensor alone, as when a mask comes as bytes."""
    if tensor is not chosen:
        return tensor
    return (tensor.abs() if tensor.is_signed() else tensor).detach().to(dtype)


def _numbers(call: ModelCall, others_than: Callable[[Any], list[Any]]) -> Iterator[Trial]:
    """Each number, flag, string and list among the arguments, in turn."""
    given: dict[Any, Any] = dict(enumerate(call.arguments)) | dict(call.keywords)
    for key, value in given.items():
        for other in others_than(value):
            what = f"a list of {len(other)}" if type(other) is list else f"{other!r} in place of {value!r}"
            if isinstance(key, str):
                yield what, replace(call, keywords={**call.keywords, key: other})
            else:
                yield (
                    what,
                    replace(call, arguments=(*call.arguments[:key], other, *call.arguments[key + 1 :])),
                )


def _others_than(value: Any) -> list[Any]:
    if type(value) is bool:
        return [not value]
    if type(value) is str:
        return [f"{value} \N{LATIN SMALL LETTER E WITH ACUTE}"]
    if type(value) is list:
        return [value + value[:1], value[1:]]
    return [value * 2 + 1, value * 0, value - 1, -value] if type(value) in (int, float) else []
