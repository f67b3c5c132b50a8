"""Write the list of the `onnx` target from the installed torch's exporter. With `--check`, only compare."""

import ast
import importlib
import inspect
import re
import sys
import textwrap
from typing import Any

import torch
from operator_list import known_operators, write_list
from torch.onnx import _constants
from torch.onnx._internal.torchscript_exporter.registration import registry

SOURCE = "https://github.com/pytorch/pytorch/tree/v{}/torch/onnx/_internal/torchscript_exporter"
OPSETS = range(_constants.ONNX_MIN_OPSET, _constants.ONNX_DEFAULT_OPSET + 1)

# The exporter's own passes remove these, or turn them into the operator that is named.
REMOVED_BEFORE_LOOK_UP = {
    "prim::GetAttr": "prim::Constant",
    "prim::SetAttr": "prim::Constant",
    "prim::NumToTensor": "prim::Constant",
    "prim::TupleUnpack": "prim::Constant",
    "prim::TupleIndex": "prim::Constant",
    "prim::TupleSlice": "prim::Constant",
    "aten::Int": "prim::Constant",
    "aten::Float": "prim::Constant",
    "aten::IntImplicit": "prim::Constant",
    "aten::FloatImplicit": "prim::Constant",
    "aten::ScalarImplicit": "prim::Constant",
    "aten::copy_": "aten::index_put",
}
# Before this opset, its function takes only a write with no indices.
USABLE_SINCE = {"aten::index_put": 11}


def only_refuses(symbolic: Any) -> bool:
    """Whether a registered function does nothing but say that the operator isn't supported."""
    source = textwrap.dedent(inspect.getsource(inspect.unwrap(symbolic)))
    function = ast.parse(source).body[0]
    body = function.body if isinstance(function, ast.FunctionDef) else []
    refusal = r"raise |(return )?(symbolic_helper\.)?_(onnx_(opset_)?unsupported|unimplemented)"
    return len(body) == 1 and bool(re.match(refusal, ast.unparse(body[0])))


def first_opset(operator: str) -> int | None:
    """The first opset from which every later one has it. The exporter drops one trailing underscore."""
    name = REMOVED_BEFORE_LOOK_UP.get(operator, operator).removesuffix("_")
    group = registry.get_function_group(name)
    first = None
    for opset in reversed(OPSETS):
        symbolic = group and group.get(opset)
        if not symbolic or only_refuses(symbolic) or opset < USABLE_SINCE.get(name, 0):
            break
        first = opset
    return first


if __name__ == "__main__":
    for each in OPSETS:
        importlib.import_module(f"torch.onnx._internal.torchscript_exporter.symbolic_opset{each}")
    opsets = {name: opset for name in sorted(known_operators()) if (opset := first_opset(name))}
    version = torch.__version__.partition("+")[0]
    keys = {"version": version, "source": SOURCE.format(version), "opset": OPSETS[-1], "first_opsets": opsets}
    sys.exit(write_list("onnx", __doc__, opsets, **keys))
