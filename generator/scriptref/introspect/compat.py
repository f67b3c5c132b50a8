"""Every use of torch's private APIs, and every difference between its releases. Tried on 2.0 to 2.16."""

import importlib
from collections.abc import Callable
from typing import Any

import torch

_C: Any = torch._C

# 2.16 removed these from `torch.jit`, and kept the modules that define them.
ENTRY_POINT_HOMES = {
    "script": "torch.jit._script",
    "trace": "torch.jit._trace",
    "save": "torch.jit._serialization",
    "load": "torch.jit._serialization",
    "freeze": "torch.jit._freeze",
}


def _entry_point(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(importlib.import_module(ENTRY_POINT_HOMES[name]), name)
    return function


script = _entry_point("script")
trace = _entry_point("trace")
save = _entry_point("save")
load = _entry_point("load")
freeze = _entry_point("freeze")


def node_kinds(block: Any) -> set[str]:
    """The operators of a graph or block, nested blocks included."""
    kinds = set()
    for node in block.nodes():
        kinds.add(node.kind())
        for inner in node.blocks():
            kinds |= node_kinds(inner)
    return kinds


# Probing


# Reading saved models
