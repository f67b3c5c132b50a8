"""The calls that a model is judged on, and others like them."""

import copy
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import nn

from scriptref.usercode.value_types import tensors_in

_FAR, _MOST_ELEMENTS = 600, 2**15
"""A size past the usual lengths of a chunk or a window, which is tried where the inputs stay small."""


@dataclass(frozen=True, slots=True)
class ModelCall:
    """The method `forward` stands for the module or function itself. `seed` is for the generators."""

    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any] = field(default_factory=dict)
    method: str = "forward"
    seed: int = 0

    @property
    def tensors(self) -> list[torch.Tensor]:
        return list(tensors_in([self.arguments, dict(self.keywords)]))

    def copy(self) -> Self:
        """With arguments of its own, which a run may change."""
        memo: dict[int, Any] = {}
        return self._mapped(lambda value: copied(value, memo))

    def with_tensors(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Self:
        def changed(value: Any) -> Any:
            if type(value) in (list, tuple):
                return type(value)(map(changed, value))
            if type(value) is dict:
                return {key: changed(item) for key, item in value.items()}
            return change(value) if isinstance(value, torch.Tensor) else value

        return self._mapped(changed)

    def make(self, model: Any) -> Any:
        """Call `model` on these very arguments."""
        return (model if self.method == "forward" else getattr(model, self.method))(
            *self.arguments, **self.keywords
        )

    def _mapped(self, change: Callable[[Any], Any]) -> Self:
        keywords = {name: change(value) for name, value in self.keywords.items()}
        return replace(self, arguments=tuple(map(change, self.arguments)), keywords=keywords)


def with_other_values(call: ModelCall) -> ModelCall:
    """New floats, and other random numbers. Integers and masks, whose range matters, only change places."""
    seed(1)
    varied = call.with_tensors(
        lambda each: (
            torch.randn_like(each) if each.is_floating_point() else each.roll(1) if each.dim() else each
        )
    )
    return replace(varied, seed=1)


def with_other_sizes(call: ModelCall) -> Iterator[ModelCall]:
    """Each dimension in turn twice as long, one shorter, and far longer, in all the tensors that have it."""

    def repeated(dim: int, times: int) -> ModelCall:
        return call.with_tensors(
            lambda each: torch.cat([each, each.flip(dim)] * (times // 2), dim) if each.dim() > dim else each
        )

    def shortened(dim: int) -> ModelCall:
        return call.with_tensors(
            lambda each: (
                each.narrow(dim, 1, each.size(dim) - 1).clone()
                if each.dim() > dim and each.size(dim) > 2
                else each
            )
        )

    dims = range(max((each.dim() for each in call.tensors), default=0))
    yield from (repeated(dim, 2) for dim in dims)
    yield from (shortened(dim) for dim in dims if any(each.shape[dim:][:1] > (2,) for each in call.tensors))
    for dim in dims:
        times = _FAR // max(max(each.size(dim) for each in call.tensors if each.dim() > dim), 1)
        if times > 2 and times * sum(each.numel() for each in call.tensors) <= _MOST_ELEMENTS:
            yield repeated(dim, times)


def can_be_varied(call: ModelCall) -> bool:
    return all(
        each.layout == torch.strided and not each.is_nested and not each.is_quantized for each in call.tensors
    )


def copied(value: Any, memo: dict[int, Any]) -> Any:
    """What can't be copied, such as a lock, is shared."""
    if type(value) in (bool, int, float, str):
        return value
    if isinstance(value, dict | set) and not value:
        return copy.copy(value)
    with suppress(Exception):
        for tensor in tensors_in(value):
            # `deepcopy` refuses a tensor that was computed from a parameter.
            if not tensor.is_leaf:
                memo.setdefault(id(tensor), tensor.detach().clone().requires_grad_().clone())
        new = copy.deepcopy(value, memo)
        for old, twin in zip(tensors_in(value), tensors_in(new), strict=False):
            # A Parameter's copy lacks the attributes that were set on it.
            if isinstance(old, nn.Parameter):
                vars(twin).update(vars(old) | vars(twin))
        return new
    return value


def seed(number: int = 0) -> None:
    random.seed(number)
    torch.default_generator.manual_seed(number)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(number)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(number)
