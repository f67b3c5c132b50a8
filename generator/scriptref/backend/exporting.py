"""`torch.export`, with every size dynamic that can be. Tried on 2.8 to 2.16."""

import importlib
import io
import logging
import operator
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree

from scriptref.backend import compiler_state

FIRST_RELEASE = "2.8"
"""The first that has both `Dim.AUTO` and `draft_export`."""

_FIXED_SIZE = r"L\['\w+'\]\.size\(\)\[\d+\] == \d+"

HELD = "model"
"""The name under which an `ExportEntry` holds the module."""


class ExportEntry(nn.Module):
    """A module whose `forward` is a function, or another method of a module. Only a `forward` exports."""

    def __init__(self, model: Any, method: str) -> None:
        super().__init__()
        setattr(self, HELD, model)
        self.method = method

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        model = getattr(self, HELD)
        return (model if self.method == "forward" else getattr(model, self.method))(*arguments, **keywords)


@cache
def import_ahead() -> None:
    """Export, save and load a small module, which imports some seconds' worth of torch."""
    torch.export.save(export(nn.Linear(2, 2), [torch.ones(2, 2)], {}), saved := io.BytesIO())
    torch.export.load(io.BytesIO(saved.getvalue())).module()


def export(
    module: nn.Module, arguments: Sequence[Any], keywords: Mapping[str, Any], is_dynamic: bool = True
) -> Any:
    options = _dynamic(module, arguments, keywords) if is_dynamic else {"strict": False}
    return torch.export.export(module, tuple(arguments), dict(keywords), **options)


def guard_inputs(program: Any, has_dtypes: bool, least_size: int) -> None:
    """Have a program raise on another rank, on a dynamic size below the least, and perhaps on another
    dtype.
    """
    graph, aten, names = program.graph, torch.ops.aten, program.graph_signature.user_inputs
    inputs = [each for each in graph.nodes if each.op == "placeholder" and each.name in names]

    def add(function: Any, value: Any, *arguments: Any, **keywords: Any) -> Any:
        node = graph.call_function(function, arguments, keywords)
        node.meta.update(val=value, nn_module_stack={}, torch_fn=("guard", "guard"))
        return node

    with graph.inserting_before(next(each for each in graph.nodes if each.op != "placeholder")):
        for node in (each for each in inputs if isinstance(each.meta.get("val"), torch.Tensor)):
            value = node.meta["val"]
            same = add(aten.permute.default, value, node, list(range(value.dim())))
            add(aten._assert_tensor_metadata.default, None, same, dtype=value.dtype if has_dtypes else None)
            for dim, size in enumerate(value.shape):
                if not isinstance(size, int):
                    test = add(
                        operator.ge, size >= least_size, add(aten.sym_size.int, size, node, dim), least_size
                    )
                    add(
                        aten._assert_scalar.default,
                        None,
                        test,
                        f"size {dim} of {node.name} is below {least_size}",
                    )
    program.graph_module.recompile()


def size_conditions(program: Any) -> list[str]:
    """What a program requires of its sizes beside their values and ranges, such as `x.size(0) != 7`."""
    codes = [
        each for each in getattr(program, "_guards_code", None) or () if not re.fullmatch(_FIXED_SIZE, each)
    ]
    return [re.sub(r"size\(\)\[(\d+)\]", r"size(\1)", re.sub(r"L\['(\w+)'\]", r"\1", each)) for each in codes]


def squeezes_by_values(program: Any) -> bool:
    """Whether it squeezes a size that values decide. The exporter takes such a size to be other than 1."""
    squeezed = (each.args[0] for each in program.graph.nodes if str(each.target).startswith("aten.squeeze"))
    return any(re.search(r"\bu\d", str(each.meta["val"].shape)) for each in squeezed)


def value_decisions(
    module: nn.Module, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> list[list[tuple[str, int]]]:
    """The stack of each place at which the code needs a tensor's value, the outermost call first.

    `export` stops at the first. `draft_export` goes on, with the example's values.
    """
    options = _dynamic(module, arguments, keywords)
    # It logs a page of advice. Its own report is made from records of a lower level.
    with compiler_state.replaced(logging.Logger, "warning", lambda *_, **__: None):
        program: Any = torch.export.draft_export(module, tuple(arguments), dict(keywords), **options)
    files = {
        number: name
        for name, number in importlib.import_module("torch._logging.structured").INTERN_TABLE.items()
    }
    return [
        [(files[frame["filename"]], frame["line"]) for frame in each.data["user_stack"]]
        for each in program._report.failures
        if each.failure_type.name == "DATA_DEPENDENT_ERROR"
    ]


def _dynamic(module: nn.Module, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    shapes = torch.export.ShapesCollection()
    for each in _pytree.tree_leaves((arguments, keywords)):
        if isinstance(each, torch.Tensor):
            shapes[each] = dict.fromkeys(range(each.dim()), torch.export.Dim.AUTO)
    return {
        "dynamic_shapes": shapes.dynamic_shapes(module, tuple(arguments), dict(keywords)),
        "strict": False,
    }
