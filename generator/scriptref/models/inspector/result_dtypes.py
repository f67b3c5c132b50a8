"""The dtype of a method's result, followed back to its weights, casts and inputs. Nothing is computed."""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import torch

from scriptref.models.archive.tensors import KINDS, TensorKind
from scriptref.models.description import ResultDtypes
from scriptref.models.inspector import aliases, internals
from scriptref.models.inspector.dtypes import BY_NUMBER, FIXED, KEEPING, OF_FLOATS, WITH_INDICES, operators

GIVEN = ("int32", "int64", "float16", "float32")
"""The dtypes of inputs for which the result is worked out."""

_LIKE_FIRST = KEEPING | WITH_INDICES
_LIKE_FIRST |= operators(
    "layer_norm batch_norm group_norm embedding dropout relu gelu silu leaky_relu hardtanh softmax "
    "log_softmax neg sign ceil floor round bitwise_not masked_fill index_put triu tril pad split chunk "
    "unbind narrow flip roll expand_as view_as unflatten mean amax amin matmul bmm mm cpu cuda to "
    "scaled_dot_product_attention zeros_like ones_like full_like new_zeros new_ones new_full"
)
_LIKE_FIRST |= {"prim::unchecked_cast", "prim::data", "prim::dtype", "prim::TupleConstruct"}
_LIKE_SECOND = operators("linear _convolution conv1d conv2d conv3d type_as")
_PROMOTING = operators("add sub rsub mul pow floor_divide remainder clamp clamp_min clamp_max __and__ __or__")
_PROMOTING |= operators("maximum minimum")
_TO_FLOAT = operators("sqrt rsqrt exp log sin cos tanh sigmoid erf reciprocal norm linalg_vector_norm")
_MAKING = operators("zeros ones empty rand randn eye")
_TAKING = ("prim::TupleUnpack", "prim::TupleIndex", "prim::ListUnpack", "aten::__getitem__")
_NUMBERS = {"BoolType": "bool", "IntType": "int64", "FloatType": "float32"}
# A trace saves a number as such a constant, and it promotes as a number does.
_SAVED_NUMBERS: dict[TensorKind | None, str] = {
    TensorKind("float64", False): "float32",
    TensorKind("int64", False): "int64",
}
# In promotion, an operand of a lower rank counts only if it is of a higher category, as a float is to an int.
_NUMBER, _NO_DIMENSIONS, _DIMENSIONS = range(3)


class _Possible(NamedTuple):
    """The dtypes that a value can have, each with its rank. Unless `certain`, they are only likely."""

    kinds: frozenset[tuple[str, int]]
    certain: bool = True


_UNKNOWN = _Possible(frozenset(), False)
_Rule = tuple[Sequence[Any], Callable[[Sequence[_Possible]], _Possible] | None]
"""The values that decide a dtype, and how. An input of the method has no function."""


def result_dtypes(
    graph: Any, stored: Callable[[Any], TensorKind | None], trusted: bool
) -> tuple[ResultDtypes, ...]:
    """`stored` describes the value of an attribute. Nothing is certain of code that isn't `trusted`."""
    result = next(graph.outputs())
    rules: dict[int, _Rule] = {}
    found: dict[int, list[_Possible]] = {}
    waiting = [(result, False)]
    while waiting:
        value, ready = waiting.pop()
        key = value.unique()
        if ready:
            operands, combine = rules[key]
            # An operand that isn't found yet depends on this value, through a loop.
            known = [found.get(each.unique(), [_UNKNOWN] * len(GIVEN)) for each in operands]
            found[key] = [
                combine([each[at] for each in known]) if combine else _exactly(given)
                for at, given in enumerate(GIVEN)
            ]
        elif key not in rules:
            rules[key] = _rule(value, stored)
            waiting += [(value, True), *((each, False) for each in rules[key][0])]
    return tuple(
        ResultDtypes(given, tuple(sorted({dtype for dtype, _ in it.kinds})), it.certain and trusted)
        for given, it in zip(GIVEN, found[result.unique()], strict=True)
        if it.kinds
    )


def _rule(value: Any, stored: Callable[[Any], TensorKind | None]) -> _Rule:
    node, type_ = value.node(), value.type().kind()
    kind = node.kind()
    if type_ in _NUMBERS:
        return _always(_exactly(_NUMBERS[type_], _NUMBER))
    if type_ == "NoneType" or kind == "prim::Uninitialized":
        return _always(_Possible(frozenset()))
    if kind in ("prim::GetAttr", "prim::Constant"):
        is_stand_in = kind == "prim::Constant" and type_ == "TensorType"
        tensor = KINDS[int(value.toIValue())] if is_stand_in else stored(value)
        if is_stand_in and tensor in _SAVED_NUMBERS:
            return _always(_exactly(_SAVED_NUMBERS[tensor], _NUMBER))
        rank = _DIMENSIONS if tensor and tensor.has_dimensions else _NO_DIMENSIONS
        return _always(_exactly(tensor.dtype, rank) if tensor else _UNKNOWN)
    if kind == "prim::Param" and node.owningBlock().owningNode() is None:
        return ((), None) if type_ in ("TensorType", "OptionalType") else _always(_UNKNOWN)
    if kind in ("prim::If", "prim::Loop", "prim::Param"):
        return aliases.joined(value), _either
    if kind in _TAKING:
        if (exact := aliases.element(value)) is not None:
            return [exact], _either
        container = node.inputsAt(0)
        if container.type().kind() == "TupleType":
            at = value.offset() if node.inputsSize() == 1 else node.inputsAt(1).toIValue()
            return ([container], _either) if at == 0 else _always(_UNKNOWN)
        return [container], _either if container.node().kind() in _LIKE_FIRST else _guess
    if kind == "prim::ListConstruct":
        return [*node.inputs(), *aliases.put_into(value)], _promoted if len(value.uses()) == 1 else _guess
    return _of_operator(node, kind, value.offset())


def _of_operator(node: Any, kind: str, offset: int) -> _Rule:
    inputs = list(node.inputs())
    schema = node.schema()
    given = dict(zip(_names(schema), inputs, strict=False))
    if "out" in given:
        return [given["out"]], _either
    if kind.endswith("_") and not kind.endswith("__"):
        return inputs[:1], _either
    if kind in FIXED or (kind in WITH_INDICES and offset == 1):
        return _always(_exactly(FIXED.get(kind, "int64")))
    if "dtype" in given and (dtype := given["dtype"]).type().kind() != "NoneType":
        if dtype.node().kind() == "prim::dtype":
            return [dtype.node().inputsAt(0)], partial(_ranked, _DIMENSIONS)
        named = BY_NUMBER.get(dtype.toIValue())
        if named and kind == "aten::to":
            return inputs[:1], partial(_cast, named)
        is_single = kind == "aten::tensor" and inputs[0].type().kind() in _NUMBERS
        return _always(_exactly(named, _NO_DIMENSIONS if is_single else _DIMENSIONS) if named else _UNKNOWN)
    if kind in _MAKING or kind == "quantized::linear_dynamic":
        return _always(_exactly("float32"))
    if kind in ("aten::arange", "aten::full"):
        numbers = [given[name] for name in ("start", "end", "step", "fill_value") if name in given]
        return numbers, lambda each: _ranked(_DIMENSIONS, [_promoted(each)])
    if kind == "prim::NumToTensor":
        return inputs, partial(_ranked, _NO_DIMENSIONS)
    if kind in _LIKE_SECOND or (kind == "aten::to" and "other" in given):
        # A layer's input has the dtype of its weight, which may be unknown.
        is_layer = kind in OF_FLOATS
        return inputs[:2], lambda each: _guess(each[:1]) if is_layer and not each[1].kinds else each[1]
    if kind in ("aten::cat", "aten::stack"):
        return inputs[:1], partial(_ranked, _DIMENSIONS)
    if kind == "aten::where" and "other" in given:
        return inputs[1:3], _promoted
    if kind == "aten::div":
        rounds = "rounding_mode" in given and given["rounding_mode"].type().kind() != "NoneType"
        return inputs[:2], _promoted if rounds else lambda each: _widened("float32", [_promoted(each)])
    if kind in _PROMOTING or (kind in WITH_INDICES and "other" in given):
        return inputs[: 3 if kind == "aten::clamp" else 2], _promoted
    if kind in _TO_FLOAT or kind in ("aten::sum", "aten::cumsum"):
        widen = partial(_widened, "float32" if kind in _TO_FLOAT else "int64")
        is_total = kind == "aten::sum" and "dim" not in given
        return inputs[:1], (lambda each: _ranked(_NO_DIMENSIONS, [widen(each)])) if is_total else widen
    if kind in ("aten::mean", "aten::max", "aten::min") and "dim" not in given:
        return inputs[:1], partial(_ranked, _NO_DIMENSIONS)
    if kind in _LIKE_FIRST or kind == "aten::abs":
        return inputs[:1], _magnitude if kind == "aten::abs" else _either
    return [each for each in inputs if "Tensor" in each.type().str()], _guess


@cache
def _names(schema: str) -> tuple[str, ...]:
    parsed = internals.schema_of(schema)
    return tuple(each.name for each in parsed.arguments) if parsed else ()


def _exactly(dtype: str, rank: int = _DIMENSIONS) -> _Possible:
    return _Possible(frozenset({(dtype, rank)}))


def _always(possible: _Possible) -> _Rule:
    return (), lambda _: possible


def _either(operands: Sequence[_Possible]) -> _Possible:
    kinds = frozenset(kind for each in operands for kind in each.kinds)
    return _Possible(kinds, all(each.certain for each in operands))


def _changed(operands: Sequence[_Possible], change: Callable[[str, int], tuple[str, int]]) -> _Possible:
    kinds, certain = _either(operands)
    return _Possible(frozenset(change(*each) for each in kinds), certain)


def _ranked(rank: int, operands: Sequence[_Possible]) -> _Possible:
    return _changed(operands, lambda dtype, _: (dtype, rank))


def _cast(dtype: str, operands: Sequence[_Possible]) -> _Possible:
    return _Possible(frozenset((dtype, rank) for _, rank in operands[0].kinds) or _exactly(dtype).kinds)


def _widened(integers_to: str, operands: Sequence[_Possible]) -> _Possible:
    return _changed(operands, lambda dtype, rank: (dtype if _category(dtype) > 1 else integers_to, rank))


def _magnitude(operands: Sequence[_Possible]) -> _Possible:
    real = {"complex64": "float32", "complex128": "float64"}
    return _changed(operands, lambda dtype, rank: (real.get(dtype, dtype), rank))


def _guess(operands: Sequence[_Possible]) -> _Possible:
    """Most operators give the dtype that their tensors promote to."""
    return _Possible(_promoted(operands).kinds, False)


def _promoted(operands: Sequence[_Possible]) -> _Possible:
    known = [each.kinds for each in operands if each.kinds]
    if not known:
        return _UNKNOWN
    kinds = reduce(lambda left, right: frozenset(_promote(a, b) for a in left for b in right), known)
    if _UNKNOWN in operands:
        # Whatever is unknown outweighs an integer or a single number.
        kinds = frozenset(each for each in kinds if _category(each[0]) > 1 and each[1] == _DIMENSIONS)
    return _Possible(kinds, all(each.certain for each in operands))


@cache
def _promote(left: tuple[str, int], right: tuple[str, int]) -> tuple[str, int]:
    (weak, lower), (strong, rank) = sorted((left, right), key=lambda each: each[1])
    if lower < rank and _category(weak) <= _category(strong):
        return strong, rank
    return str(torch.promote_types(getattr(torch, weak), getattr(torch, strong))).removeprefix("torch."), rank


def _category(dtype: str) -> int:
    return 0 if dtype == "bool" else 1 if "int" in dtype else 2 if "float" in dtype else 3
