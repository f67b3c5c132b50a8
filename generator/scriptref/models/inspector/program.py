"""The compiled code of a saved model: its functions, who calls whom, and where each node comes from."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Any

from scriptref.models.archive import limits
from scriptref.models.archive.constants import STUB_MODULE
from scriptref.models.archive.contents import STUB_RECORD, Archive
from scriptref.models.inspection import Position, Site
from scriptref.probe import compat

# Asking a node for its blocks costs more than all else in a walk, and these never have any.
_FLAT = ("aten::", "prim::Constant", "prim::GetAttr", "prim::List", "prim::Tuple", "prim::Call", "prim::Num")
_POSITION = re.compile(r" # (code/[^\n]*\.py):(\d+):(\d+)$", re.MULTILINE)
_TORCH_CODE = "__torch__.torch."


def walk(block: Any, in_branch: bool = False) -> Iterator[tuple[Any, str, bool]]:
    """Each node of a graph and of its nested blocks, with its kind and whether it is in a branch."""
    open_blocks = [(block.nodes(), in_branch)]
    while open_blocks:
        nodes, in_branch = open_blocks[-1]
        for node in nodes:
            kind = node.kind()
            yield node, kind, in_branch
            if not kind.startswith(_FLAT):
                branches = in_branch or kind == "prim::If"
                open_blocks += [(inner.nodes(), branches) for inner in reversed(list(node.blocks()))]
                break
        else:
            open_blocks.pop()


def subgraph(node: Any, kind: str) -> Any:
    """The code of a node such as `prim::fork`, which is neither a block nor inlined. None for other nodes."""
    return node.g("Subgraph") if not kind.startswith(_FLAT) and node.hasAttribute("Subgraph") else None


@dataclass(slots=True)
class Function:
    """A function or method before inlining. `nodes` takes in its subgraphs."""

    graph: Any
    nodes: list[tuple[Any, str, bool]] = field(default_factory=list)
    callees: list[str] = field(default_factory=list)


class Program:
    """A model's code, compiled. Raises what torch raises if it doesn't compile."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._compiled, self.methods = compat.compile_archive(archive.stub(), archive.top_class)
        self.functions = {name: Function(function.graph) for name, function in self._compiled.items()}
        self._callers: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        self._paths: list[str] = []
        for name, function in self.functions.items():
            self._index(name, function)

    def _index(self, name: str, function: Function) -> None:
        graphs = [(function.graph, False)]
        receivers = []
        while graphs:
            for node, kind, in_branch in walk(*graphs.pop()):
                function.nodes.append((node, kind, in_branch))
                if inner := subgraph(node, kind):
                    graphs.append((inner, in_branch))
                elif kind in ("prim::CallMethod", "prim::CallFunction"):
                    receiver = node.inputsAt(0)
                    callee = receiver.type().annotation_str
                    if kind == "prim::CallMethod":
                        callee += f".{node.s('name')}"
                        receivers.append((receiver.node(), _attribute_path(receiver.node())))
                    if callee in self.functions:
                        function.callees.append(callee)
                        self._callers[callee].append((name, node))
        # The inliner notes only the last name of `self.layers.0`. So that name becomes a key to the whole.
        for node, path in receivers:
            if path:
                node.s_("name", f"<{len(self._paths)}>")
                self._paths.append(path)

    def require_inlinable(self, roots: list[str]) -> None:
        """Refuse what would be too large once inlined, before inlining: a few lines can double 30 times."""
        sizes: dict[str, int] = {}
        depths: dict[str, int] = {}
        order = TopologicalSorter({name: function.callees for name, function in self.functions.items()})
        for name in order.static_order():
            function = self.functions[name]
            sizes[name] = len(function.nodes) + sum(sizes[callee] - 1 for callee in function.callees)
            depths[name] = max((depths[callee] + 1 for callee in function.callees), default=0)
            limits.enforce(depths[name], limits.MAX_NESTING, "nested calls")
        limits.enforce(sum(sizes[name] for name in roots), limits.MAX_INLINED_NODES, "nodes once inlined")

    def is_stand_in(self, node: Any, kind: str) -> bool:
        """Whether a node stands for an object among the constants, where a real load has `prim::Constant`."""
        return kind == "prim::Uninitialized" and f" # {STUB_RECORD}:" in str(node)

    def position(self, node: Any) -> Position | None:
        # `sourceRange` would copy the whole record for each node.
        found = _POSITION.search(str(node))
        source = found and self.archive.sources.get(found[1])
        if not found or not source:
            return None
        return Position(source.record, source.line_starts[int(found[2]) - 1] + int(found[3]))

    def inlined_site(self, node: Any, root: str | None) -> Site:
        """The site of a node in the inlined code of the submodule `root`."""
        hierarchy = node.getModuleHierarchy()
        names = [root, *(self._paths[int(key)] for key in re.findall(r"<(\d+)>\(", hierarchy))]
        module = None if root is None else ".".join(filter(None, names))
        position = self.position(node)
        classes = [name for name in re.findall(r"\((\w+)\)", hierarchy) if name != "UNKNOWN_TYPE"]
        owner = classes[-1] if classes else self.archive.top_class.rpartition(".")[2]
        calls = [
            call for name, call in self._entries(self.archive.function_at(position)) if f".{owner}." in name
        ]
        # Constant arguments may have folded the node away in some of several calls.
        return Site(position, module, self.position(calls[0]) if len(calls) == 1 else None)

    def site(self, name: str, node: Any) -> Site:
        """The site of a node in the function `name`, before inlining."""
        caller, call = next(self._entries(name), (name, None))
        module = self.archive.modules.get(caller.rpartition(".")[0])
        return Site(self.position(node), module, call and self.position(call))

    def _entries(self, name: str) -> Iterator[tuple[str, Any]]:
        """The calls that lead from other code into `name`, if that is one of torch's own functions."""
        waiting = [name] if self._is_torch_function(name) else []
        seen = set(waiting)
        while waiting:
            for caller, node in self._callers.get(waiting.pop(), ()):
                if not self._is_torch_function(caller):
                    yield caller, node
                elif caller not in seen:
                    seen.add(caller)
                    waiting.append(caller)

    def _is_torch_function(self, name: str) -> bool:
        return name.startswith(_TORCH_CODE) and name.rpartition(".")[0] not in self.archive.modules

    def own_functions(self) -> Iterator[tuple[str, Function]]:
        return (item for item in self.functions.items() if not item[0].startswith(f"{STUB_MODULE}."))


def _attribute_path(node: Any) -> str:
    names = []
    while node.kind() == "prim::GetAttr":
        names.append(node.s("name"))
        node = node.inputsAt(0).node()
    return ".".join(reversed(names))
