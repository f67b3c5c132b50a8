"""A runtime's graph passes. torch's are private, and were tried on 2.0 to 2.16."""

import re
from typing import Any

import torch

from scriptref.backend import compat

_C: Any = torch._C

_WRITING = re.compile(r".*[^_]_|aten::(append|_set_item)|prim::SetAttr")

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
        if name == "stop_at_outputs":
            _stop_at_outputs(graph)
            continue
        try:
            getattr(_C, f"_jit_pass_{name}")(graph)
        except RuntimeError as error:
            raise PassFailed(name, str(error)) from error
    return graph


def _stop_at_outputs(graph: Any) -> None:
    """Drop what a converter never reaches, because it stops once it has the results.

    A late write in place stays. The converter either follows it, or silently gives a wrong model.
    """
    packing, results, waiting = set(), set(), list(graph.outputs())
    while waiting:
        node = waiting.pop().node()
        if node.kind() in ("prim::TupleConstruct", "prim::ListConstruct"):
            packing.add(node)
            waiting += node.inputs()
        else:
            results.add(node)
    for node in reversed(list(graph.nodes())[1:]):
        kinds = {node.kind()}.union(*map(compat.node_kinds, node.blocks()))
        if node in results or any(map(_WRITING.fullmatch, kinds)):
            return
        if node not in packing:
            node.destroy()


def _takes_a_sequence(graph: Any) -> bool:
    return any(value.type().kind() in ("TupleType", "ListType") for value in graph.inputs())
