"""The little that a graph says for certain about dtypes, without running it."""

from typing import Any


def operators(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())


KEEPING = operators(
    "view reshape flatten squeeze unsqueeze transpose permute contiguous clone detach select slice expand "
    "repeat gather index index_select t"
)
OF_FLOATS = operators("linear _convolution conv1d conv2d conv3d layer_norm batch_norm group_norm lstm gru")
FIXED = dict.fromkeys(operators("argmax argmin argsort nonzero one_hot"), "int64")
FIXED |= dict.fromkeys(operators("eq ne lt le gt ge any all isnan isinf logical_not"), "bool")
WITH_INDICES = operators("max min topk sort")
# By the number that stands for each in saved code.
BY_NUMBER = dict(enumerate(["uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]))
BY_NUMBER |= {9: "complex64", 10: "complex128", 11: "bool", 15: "bfloat16"}
_MAX_STEPS = 100


def needs_float(parameter: Any) -> bool:
    """Whether a parameter always reaches a layer that has floating-point weights, as it is."""
    values = [parameter]
    for value in values:
        for use in value.uses():
            if use.offset == 0 and use.user.owningBlock().owningNode() is None:
                if use.user.kind() in OF_FLOATS:
                    return True
                if _keeps_dtype(use.user) and len(values) < _MAX_STEPS:
                    values.append(use.user.output())
    return False


def of_first_result(graph: Any) -> tuple[str | None, int | None]:
    """The dtype of the result, or of a tuple's first element; or else the parameter that it has it from."""
    value = next(graph.outputs())
    while (node := value.node()).inputsSize() and (
        node.kind() == "prim::TupleConstruct" or _keeps_dtype(node)
    ):
        value = node.inputsAt(0)
    kind = node.kind()
    if value.type().kind() != "TensorType":
        return None, None
    if kind == "prim::Param":
        return None, value.offset() - 1
    if kind in WITH_INDICES and value.offset() == 1:
        return "int64", None
    if kind == "aten::to" and node.inputsSize() > 2:
        dtype = node.inputsAt(
            2 if node.schema().startswith(("aten::to.device", "aten::to.prim_Device")) else 1
        )
        is_fixed = dtype.type().kind() == "IntType" and dtype.node().kind() == "prim::Constant"
        return BY_NUMBER.get(dtype.toIValue()) if is_fixed else None, None
    return FIXED.get(kind), None


def _keeps_dtype(node: Any) -> bool:
    return node.kind() in KEEPING and not node.schema().startswith("aten::view.dtype")
