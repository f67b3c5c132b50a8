"""A script module from specialised code. Each tensor keeps the name that it has in the Python model."""

import keyword
import re
import typing
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from scriptref.backend import compat, compiler_state
from scriptref.save.specialiser.holdings import Holding
from scriptref.save.specialiser.program import ATTRIBUTE, WHOLE_FLOAT, SourceLine, lines_of, string_literal
from scriptref.save.specialiser.specialising import Specialised

_TYPING = {name: getattr(typing, name) for name in ("Any", "Dict", "List", "Optional", "Tuple", "Union")}


class Assembler:
    def __init__(self, name: str, specialised: Specialised) -> None:
        self._specialised = specialised
        self._root = _new_module(name)
        self._spellings: dict[str, str] = {}
        self._scope: dict[str, Any] = {
            "torch": torch,
            "Exception": Exception,
            "_aten": torch.ops.aten,
            "_prim": torch.ops.prim,
            "Tensor": torch.Tensor,
            **_TYPING,
        }

    def module(self) -> tuple[Any, list[SourceLine | None]]:
        """Call it under a fresh compiler. The list has the model's line for each line that was compiled."""
        lines: list[tuple[str, SourceLine | None]] = []
        for each in self._specialised.methods:
            lines.append((f"{each.method.header} -> {self._with_names(each.result)}:", None))
            lines += lines_of(each.body, self._spelled)
        module = compat.script(self._root.eval())
        source = "".join(f"{text}\n" for text, _ in lines)
        compiler_state.define_methods(module, source, compat.resolver(self._scope))
        return module, [line for _, line in lines]

    def _with_names(self, text: str) -> str:
        return re.sub(rf"{ATTRIBUTE}\d+", lambda mark: self._spelled(mark[0]), text)

    def _spelled(self, held: str | torch.Tensor) -> str:
        holdings = self._specialised.holdings
        mark = held if isinstance(held, str) else holdings.of_constant(held)
        if mark.startswith(WHOLE_FLOAT):
            mark = holdings.of_state(mark, Holding(float(mark[1:]), "float"))
        if mark not in self._spellings:
            self._spellings[mark] = self._placed(holdings.all[mark], f"_held_{mark[1:]}")
        return self._spellings[mark]

    def _placed(self, holding: Holding, spare_name: str) -> str:
        value = holding.value
        if holding.type == "NamedTuple":
            name, fields, types = value
            evaluated = [eval(self._with_names(each), self._scope | {"None": type(None)}) for each in types]
            value = typing.cast(Callable[..., Any], typing.NamedTuple)(
                name, list(zip(fields, evaluated, strict=True))
            )
            value.__module__ = "results"
        if holding.type in ("NamedTuple", "Function"):
            self._scope[spare_name] = value
            return spare_name
        *owners, name = holding.path if self._is_free(holding.path) else (spare_name,)
        module, code = self._root, "self"
        for each in owners:
            if each not in module._modules:
                module.add_module(each, _new_module("Part"))
            module, code = typing.cast(nn.Module, module._modules[each]), _attribute(code, each)
        if holding.type == "Module":
            module.add_module(name, torch.jit._recursive.wrap_cpp_module(value))
        elif isinstance(value, nn.Parameter):
            module.register_parameter(name, nn.Parameter(value.detach(), requires_grad=False))
        elif isinstance(value, torch.Tensor):
            module.register_buffer(name, value.detach().as_subclass(torch.Tensor))
        else:
            setattr(module, name, value)
            type(module).__annotations__[name] = eval(holding.type, self._scope)
        return _attribute(code, name)

    def _is_free(self, path: tuple[str, ...]) -> bool:
        """Whether no method and no other attribute has this name. State of two types takes two."""
        module: Any = self._root
        methods = [each.method.name for each in self._specialised.methods]
        for name in path:
            if (module := getattr(module, name, None)) is None:
                return path[0] not in methods
        return False


def _new_module(name: str) -> nn.Module:
    """Of a class of its own, so that it shares its compiled type with no other."""
    module: nn.Module = type(name, (nn.Module,), {"__annotations__": {}, "__module__": "specialised"})()
    return module


def _attribute(owner: str, name: str) -> str:
    is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return f"{owner}.{name}" if is_plain else f"getattr({owner}, {string_literal(name)})"
