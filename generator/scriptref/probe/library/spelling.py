"""Write a live value as a Python expression."""

import enum
import inspect
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

_LITERAL_ELEMENTS = 36
_EXACT_ELEMENTS = 4096
_LARGEST_TENSOR = 2**21
_LONGEST_LIST = 256
_ALIASES = ("torch", "torch.nn", "torch.nn.functional")


class Unspellable(Exception):
    """No expression gives this value."""


class Speller:
    """`roots` are the packages that expressions may name. `made` gives the expression that built an object.

    A large tensor is written as a random one of its shape and range, unless the speller is `exact`.
    """

    def __init__(
        self, roots: set[str], made: Callable[[object], str | None] = lambda _: None, exact: bool = False
    ):
        self._roots, self._made, self._exact = roots, made, exact

    def __call__(self, value: Any) -> str:
        if isinstance(value, enum.Enum):
            return f"{self._name(type(value))}.{value.name}"
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if type(value) in (type(None), bool, int, float, complex, str, bytes, range, slice, type(...)):
            return literal(value)
        if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
            return str(value)
        if isinstance(value, torch.device):
            return f"torch.device({str(value)!r})"
        if isinstance(value, list | tuple | dict) and len(value) <= _LONGEST_LIST:
            return self._container(value)
        if isinstance(value, partial):
            keywords = (f"{name}={self(each)}" for name, each in value.keywords.items())
            given = [self(value.func), *map(self, value.args), *keywords]
            return f"__import__('functools').partial({', '.join(given)})"
        if type(value).__name__ == "ndarray" and value.dtype.kind in "biufc":
            return f"{self._tensor(torch.tensor(value.copy()))}.numpy()"
        return self._made(value) or self._name(value)

    def _container(self, value: Any) -> str:
        if type(value) is dict:
            return f"{{{', '.join(f'{self(key)}: {self(item)}' for key, item in value.items())}}}"
        items = ", ".join(map(self, value))
        if type(value) is list:
            return f"[{items}]"
        if type(value) is torch.Size:
            return f"torch.Size([{items}])"
        if type(value) is tuple:
            return f"({items}{',' * (len(value) == 1)})"
        if hasattr(value, "_fields"):
            return f"{self._name(type(value))}({items})"
        raise Unspellable

    def _name(self, value: Any) -> str:
        """The shortest dotted name that leads to a class or a function."""
        name, home = getattr(value, "__name__", None), getattr(value, "__module__", None)
        if not isinstance(name, str) or not (inspect.isclass(value) or inspect.isroutine(value)):
            raise Unspellable
        parts = str(home).split(".")
        homes = [*_ALIASES, *(".".join(parts[:count]) for count in range(1, len(parts) + 1))]
        for module in (each for each in homes if each.partition(".")[0] in self._roots):
            for attribute in dict.fromkeys([name, getattr(value, "__qualname__", name)]):
                if _reached(f"{module}.{attribute}") is value:
                    return f"{module}.{attribute}"
        raise Unspellable

    def _tensor(self, tensor: torch.Tensor) -> str:
        is_plain = tensor.layout == torch.strided and not (
            tensor.is_nested or tensor.is_quantized or tensor.is_meta
        )
        if (
            not is_plain
            or type(tensor) not in (torch.Tensor, torch.nn.Parameter)
            or tensor.numel() > _LARGEST_TENSOR
        ):
            raise Unspellable
        text = self._values(tensor.detach().cpu().resolve_conj())
        if isinstance(tensor, torch.nn.Parameter):
            return f"torch.nn.Parameter({text}, requires_grad={tensor.requires_grad})"
        return text + ".requires_grad_()" * tensor.requires_grad

    def _values(self, tensor: torch.Tensor) -> str:
        shape = str(tuple(tensor.shape))
        dtype = "" if tensor.dtype == torch.float32 else f", dtype={tensor.dtype}"
        if not tensor.numel():
            return f"torch.zeros({shape}{dtype})"
        first = tensor.flatten()[0]
        if tensor.numel() > 1 and bool((tensor == first).all()):
            return f"torch.full({shape}, {_elements(first)}{dtype})"
        if tensor.numel() <= (_EXACT_ELEMENTS if self._exact else _LITERAL_ELEMENTS):
            is_evident = tensor.dtype in (torch.int64, torch.bool)
            return f"torch.tensor({_elements(tensor)}{'' if is_evident else dtype})"
        if tensor.dtype == torch.bool:
            return f"torch.rand({shape}) < 0.5"
        if tensor.is_complex():
            return f"torch.randn({shape}{dtype})"
        low, high = tensor.min().item(), tensor.max().item()
        if not tensor.is_floating_point():
            return f"torch.randint({low}, {high + 1}, {shape}{dtype})"
        if 0 <= low <= high <= 1 or not math.isfinite(high - low):
            return f"torch.rand({shape}{dtype})"
        return f"torch.empty({shape}{dtype}).uniform_({float(f'{low:.3g}')}, {float(f'{high:.3g}')})"


def literal(value: object) -> str:
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    if type(value) is complex:
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    return repr(value)


def _elements(tensor: torch.Tensor) -> str:
    def written(value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(written, value))}]"
        # A float32 has seven digits, and Python would print seventeen.
        return literal(float(f"{value:.7g}") if type(value) is float and tensor.element_size() < 8 else value)

    return written(tensor.tolist())


def _reached(dotted: str) -> object:
    """What an expression with this name gives. Nothing is imported for it."""
    root, *attributes = dotted.split(".")
    value: object = sys.modules.get(root)
    for attribute in attributes:
        value = getattr(value, "__dict__", {}).get(attribute)
    return value
