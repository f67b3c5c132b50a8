"""Calls of functions and modules that the model has scripted already. The file calls them as they are."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from scriptref.save.specialiser.holdings import Holding
from scriptref.save.specialiser.lists import OpenList
from scriptref.save.specialiser.operators import examples_in, parts_of
from scriptref.save.specialiser.results import keys_of, spelled
from scriptref.save.specialiser.symbols import is_number, symbol
from scriptref.save.specialiser.tensors import BOTH, Tensors, Tracked, twin, unrecorded


def call_scripted(
    tensors: Tensors,
    usual: Callable[..., Any],
    callee: Any,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Any:
    tape, is_method = tensors.tape, isinstance(callee, torch._C.ScriptMethod)
    formals = {each.name: each.type for each in callee.schema.arguments[is_method:]}
    given = dict(zip(formals, arguments, strict=False)) | dict(keywords)
    with unrecorded():
        held = [each for each in parts_of(list(given.values())) if isinstance(each, torch.Tensor)]
        versions = [each._version for each in held]
        result = usual(callee, **{name: examples_in(value) for name, value in given.items()})
        for tensor, version in zip(held, versions, strict=True):
            if tensor._version != version:
                tensors.will_write(tensor)
        owner = callee.owner if is_method else callee
        mark = tensors.holdings.of_state(owner, Holding(owner, "Module" if is_method else "Function"))
        texts = (
            f"{name}={'float' * (str(formals[name]) == 'float')}({spelled(value, tensors)[0]})"
            for name, value in given.items()
        )
        code = f"{mark}{f'.{callee.name}' * is_method}({', '.join(texts)})"
        return _tracked(
            tensors, tape.assign(code, has_effect=True).target, result, callee.schema.returns[0].type
        )


def _tracked(tensors: Tensors, code: str, value: Any, declared: Any) -> Any:
    tape = tensors.tape
    match declared.kind():
        case "TensorType":
            return tensors.track(Tracked(twin(value), tape.assign(code).target, unsure=BOTH))
        case "NoneType":
            return None
        case "OptionalType":
            if tape.decide(tape.assign(f"{code} is None").target, value is None):
                return None
            return _tracked(tensors, f"torch.jit._unwrap_optional({code})", value, declared.getElementType())
        case "TupleType":
            kinds = declared.elements()
            parts = [_tracked(tensors, f"{code}[{n}]", each, kinds[n]) for n, each in enumerate(value)]
            return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
        case "DictType" if all(isinstance(key, int | str) for key in value):
            test, items = keys_of(code, value, tensors)
            tape.take_branch(tape.assign(test).target, True, "decision")
            kind = declared.getValueType()
            return {key: _tracked(tensors, item, value[key], kind) for key, item in items.items()}
        case "ListType" if value and (is_number(value[0]) or isinstance(value[0], torch.Tensor)):
            return OpenList(tensors, tape.assign(code).target, value, value[0])
    if is_number(value):
        return symbol(tape, tape.assign(code).target, value, from_values=True)
    raise tape.refusal(f"a part that is scripted already gives a {declared}, which can't be followed")
