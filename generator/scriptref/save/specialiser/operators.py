"""Run one operator on the example, and write the same call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from scriptref.save.specialiser.binding import BoundCall, bind
from scriptref.save.specialiser.holdings import Holding
from scriptref.save.specialiser.lists import OpenList
from scriptref.save.specialiser.symbols import Symbol, is_number, symbol
from scriptref.save.specialiser.tape import calling_frames, is_torchs
from scriptref.save.specialiser.tensors import (
    BOTH,
    Aspect,
    Origin,
    Tensors,
    Tracked,
    memory,
    twin,
    unrecorded,
)

_OPEN_ENDED = ("unbind", "split", "unsafe_split")
"""The length of their results follows from a size."""
_RESIZING = (
    "squeeze_",
    "unsqueeze_",
    "transpose_",
    "t_",
    "resize_",
    "resize_as_",
    "set_",
    "swapaxes_",
    "swapdims_",
)
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1}
"""With such a constant the compiler drops these operations, though they give a copy and may change the dtype.

So the number becomes an attribute. Freezing makes that a constant again, and so the tensor is copied too.
"""
_UPDATING = {"batch_norm": ((3, 4), 5), "instance_norm": ((3, 4), 5)}
"""The places of the statistics that they write with no word of it in their schema, and of the flag for
that.
"""
_SCALES = {
    **dict.fromkeys(("add", "sub"), ("alpha",)),
    **dict.fromkeys(("addcmul", "addcdiv"), ("value",)),
    **dict.fromkeys(("addmm", "addmv", "addr", "addbmm", "baddbmm"), ("beta", "alpha")),
}
_GIVING_BACK = ("to", "type_as", "contiguous", "flatten", "reshape", "reshape_as")
"""For some inputs, they give the very tensor that they were given, or a view of it."""
_SMALL = 4096


def parts_of(value: Any) -> Iterator[Any]:
    """What a call's arguments hold. An `OpenList` is one part."""
    if isinstance(value, list | tuple) and not isinstance(value, OpenList):
        for each in value:
            yield from parts_of(each)
    else:
        yield value


def examples_in(value: Any, is_imagining: bool = False) -> Any:
    if isinstance(value, OpenList):
        return value.examples or [value.sample] * is_imagining
    if isinstance(value, Symbol):
        return value.value
    if type(value) in (list, tuple, torch.Size):
        return type(value)([examples_in(each, is_imagining) for each in value])
    if isinstance(value, slice):
        return slice(*examples_in((value.start, value.stop, value.step)))
    return value


def any_varies(value: Any, tensors: Tensors) -> bool:
    return any(
        tensors.varies(each) if isinstance(each, torch.Tensor) else isinstance(each, Symbol | OpenList)
        for each in parts_of(value)
    )


def aten(tensors: Tensors, name: str, *arguments: Any, **keywords: Any) -> Any:
    return record(tensors, f"aten::{name}", getattr(torch.ops.aten, name), arguments, keywords)


def record(
    tensors: Tensors,
    operator: str,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Any:
    """What `function` gives, with each tensor in it tracked, and a symbol for each number that varies."""
    tape, name = tensors.tape, operator.partition("::")[2]
    keywords = {key: value for key, value in keywords.items() if key != "requires_grad"}
    given = list(parts_of([arguments, list(keywords.values())]))
    if any(isinstance(each, torch.Generator) for each in given):
        raise tape.refusal("a saved file can't hold a `torch.Generator`", "Leave out `generator=`.")
    if torch.is_autocast_cpu_enabled():
        raise tape.refusal("the casts that `torch.autocast` makes can't be followed", "Write them with `to`.")
    arguments, keywords = _in_todays_order(name, arguments, keywords)
    written = _written(name, arguments, keywords)
    for each in written:
        tensors.will_write(each)
    varies = any_varies(given, tensors)
    with unrecorded():
        chance = torch.default_generator.get_state()
        try:
            values = examples_in(list(keywords.values()), tape.is_imagining)
            result = function(
                *examples_in(list(arguments), tape.is_imagining), **dict(zip(keywords, values, strict=True))
            )
        except Exception as error:
            if varies:
                tape.failure = tape.refusal(
                    f"the code goes on after `{name}` has failed, which it may not on other inputs: {error}",
                    "Test for that case with an `if`.",
                )
            raise
        is_random = not chance.equal(torch.default_generator.get_state())
        if not (varies or written or any(isinstance(each, torch.Tensor) for each in parts_of(result))):
            return result
        if name.endswith("dropout") and result is arguments[0] and not any_varies(given[1:], tensors):
            # Told that this is a new tensor, the executor would move other operators past a write to it.
            return result
        if (
            type(neutral := arguments[-1] if arguments else None) in (int, float)
            and _NEUTRAL.get(name) == neutral
        ):
            held = tensors.holdings.of_state(repr(neutral), Holding(neutral, type(neutral).__name__))
            arguments = [aten(tensors, "clone", arguments[0]), *arguments[1:-1], Symbol(tape, held, neutral)]
        if not (bound := bind(operator, arguments, keywords, result, tensors)):
            kinds = ", ".join(
                [*(each.__class__.__name__ for each in arguments), *(f"{each}=" for each in keywords)]
            )
            raise tape.refusal(f"TorchScript has no `{name}({kinds})`", "Write it with other operators.")
        if name in _RESIZING or "out" in keywords:
            tape.forget_sizes()
        return _Results(tensors, name, bound, given, varies or is_random, bool(written) or is_random).of(
            result, written
        )


def _in_todays_order(
    name: str, arguments: Sequence[Any], keywords: dict[str, Any]
) -> tuple[Sequence[Any], dict[str, Any]]:
    """Python still takes `x.add(alpha, y)` and `x.addmm(beta, alpha, a, b)`."""
    names = _SCALES.get(name.removesuffix("_"), ())
    scales = [each for each in arguments if is_number(each)]
    tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
    if not (names and scales and len(tensors) > 1 and len(scales) + len(tensors) == len(arguments)):
        return arguments, keywords
    return tensors, keywords | dict(zip(names, scales, strict=False))


def _written(name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> list[torch.Tensor]:
    is_in_place = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
    places, flag = _UPDATING.get(name, ((), 0))
    statistics = [arguments[each] for each in places if len(arguments) > flag and arguments[flag]]
    found = parts_of([*arguments[:is_in_place], keywords.get("out"), *statistics])
    return [each for each in found if isinstance(each, torch.Tensor)]


def _stated(name: str, given: list[Any]) -> set[Aspect]:
    """What a call says of its result, whatever its tensor is like: `to(torch.float32)` or `view(n, -1)`."""
    rest = given[1:]
    if name == "to" and any(isinstance(each, torch.dtype) for each in rest):
        return {"dtype"}
    return {"rank"} if name in ("view", "reshape") and all(map(is_number, rest)) else set()


class _Results:
    """Writes one call, and gives each part of its result a variable."""

    def __init__(
        self, tensors: Tensors, name: str, bound: BoundCall, given: list[Any], varies: bool, has_effect: bool
    ) -> None:
        self._tensors, self._name, self._bound, self._given = tensors, name, bound, given
        self._varies, self._has_effect = varies, has_effect
        self._inputs = [tensors[each] for each in given if isinstance(each, torch.Tensor)]
        lists = [each for each in given if isinstance(each, OpenList)]
        origins = [*(each.origins for each in self._inputs), *(each.origins or () for each in lists)]
        self._origins = frozenset[Origin]().union(*origins)
        self._unsure = frozenset[Aspect]().union(
            *(each.unsure for each in self._inputs),
            *(BOTH for each in lists if each.origins is None and isinstance(each.sample, torch.Tensor)),
        )
        stated = _stated(name, given)
        self._origins = frozenset(each for each in self._origins if each[1] not in stated)
        self._unsure -= stated
        # torch's own layers squeeze only a dimension that they have added.
        caller = next(calling_frames(), None) if varies and name in ("squeeze", "squeeze_") else None
        if caller and not is_torchs(caller.f_code.co_filename):
            self._unsure |= {"rank"}

    def of(self, result: Any, written: list[torch.Tensor]) -> Any:
        tensors, tape, code = self._tensors, self._tensors.tape, self._bound.code
        if result is None or any(result is each for each in written):
            tape.assign(code, self._has_effect, "")
            # In a branch or a loop, a tensor gets its new rank on only some inputs.
            if self._name in _RESIZING and tensors.undo is not None:
                self._unsure |= {"rank"}
            if self._name in _RESIZING and written:
                tensors.track(self._tracked(written[0], tensors[written[0]].code, is_new=False))
            return result
        if isinstance(result, torch.Tensor):
            return self._tensor(result)
        if is_number(result):
            return symbol(tape, tape.assign(code).target, result, from_values=self._name != "numel")
        if not isinstance(result, list | tuple):
            raise tape.refusal(f"`{self._name}` gives a {type(result).__name__} that depends on the inputs")
        if len(self._bound.schema.returns) == 1 and self._varies:
            code = tape.assign(code, self._has_effect).target
            if self._is_open_ended(result):
                origins = None if self._unsure else self._origins
                sample = result[0] if result else self._inputs[0].tensor
                return OpenList(tensors, code, result, sample, origins, type(result))
        targets = [tape.variable() for _ in result]
        if targets:
            tape.assign(code, self._has_effect, f"{', '.join(targets)},")
            if self._varies and isinstance(result[0], torch.Tensor):
                tape.keep_errors_of(targets[0])
        return type(result)(
            [
                tensors.track(self._tracked(each, target))
                if isinstance(each, torch.Tensor)
                else symbol(tape, target, each)
                for each, target in zip(result, targets, strict=True)
            ]
        )

    def _is_open_ended(self, result: Sequence[Any]) -> bool:
        """`chunk` gives fewer parts of a short tensor, and a list of sizes gives as many as it has."""
        formals = self._bound.schema.arguments
        has_sizes = len(formals) > 1 and formals[1].type.kind() == "ListType"
        counted = self._name in ("chunk", "unsafe_chunk", "tensor_split") and not has_sizes
        is_open = (self._name in _OPEN_ENDED and not has_sizes) or counted
        return is_open or any(isinstance(each, OpenList) for each in self._given)

    def _tensor(self, result: torch.Tensor) -> torch.Tensor:
        tensors, code = self._tensors, self._bound.code
        first = self._inputs[0].tensor if self._inputs else result
        if self._bound.loses_dtype or (
            self._name in _NEUTRAL and len(self._inputs) == 1 and first.dtype != result.dtype
        ):
            for each in self._inputs:
                tensors.ask(each.tensor, "dtype")
            code = f"_aten.to({code}, {result.dtype})"
        statement = tensors.tape.assign(code, self._has_effect)
        tracked = self._tracked(result, statement.target)
        if self._varies:
            tensors.tape.keep_errors_of(statement.target)
            if tracked.tensor is not result or self._name in _GIVING_BACK:
                tensors.may_be_others.add(id(tracked.tensor))
                tensors.may_share(result, first)
        is_view = any(memory(each.tensor) == memory(result) for each in self._inputs)
        limit = max([_SMALL, *(each.tensor.numel() for each in self._inputs)])
        if tracked.made_of and not is_view and result.numel() <= limit:
            tensors.may_fold(statement, tracked)
        elif not (self._varies or tracked.made_of or is_view):
            tensors.may_be_computed_ahead(statement, tracked)
        return tensors.track(tracked)

    def _tracked(self, result: torch.Tensor, code: str, is_new: bool = True) -> Tracked:
        """An operator may give back its argument for the example, and a copy for another input."""
        result = twin(result) if is_new and self._tensors.is_known(result) else result
        parts = [each.made_of for each in self._inputs]
        is_constant = parts and all(parts) and not self._varies and "empty" not in self._name
        made_of = frozenset({memory(result)}).union(*filter(None, parts)) if is_constant else None
        return Tracked(result, code, self._varies, self._origins, self._unsure, made_of)
