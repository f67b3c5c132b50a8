"""A runtime's graph passes, and the other private torch APIs that only this package uses.

Tried on 2.0 to 2.16.
"""

from typing import Any

import torch

_C: Any = torch._C

SPOILING = "onnx_function_substitution"
"""This pass also rewrites the graphs of the functions that it inlines."""


class PassFailed(Exception):
    """torch raised in a pass, as it would in the runtime."""

    def __init__(self, name: str, message: str) -> None:
        self.name, self.message = name, message


def after_passes(graph: Any, passes: tuple[str, ...]) -> Any:
    """A copy of `graph` after `passes`, which are among `config.targets.PASSES`."""
    graph = graph.copy()
    for name in passes:
        if name == "lower_all_tuples" and _takes_a_sequence(graph):
            continue
        try:
            getattr(_C, f"_jit_pass_{name}")(graph)
        except RuntimeError as error:
            raise PassFailed(name, str(error)) from error
    return graph


def _takes_a_sequence(graph: Any) -> bool:
    return any(value.type().kind() in ("TupleType", "ListType") for value in graph.inputs())


def has_class(name: str) -> bool:
    """Whether a C++ class, named as in saved code, is registered."""
    try:
        _C._get_custom_class_python_wrapper(*name.split(".")[-2:])
    except RuntimeError:
        return False
    return True
