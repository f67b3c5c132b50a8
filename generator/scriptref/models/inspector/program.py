"""The compiled code of a saved model: its functions, who calls whom, and where each node comes from."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import islice
from typing import Any

from scriptref.models.archive import limits
from scriptref.models.archive.constants import STUB_MODULE
from scriptref.models.archive.contents import STUB_RECORD, Archive
from scriptref.models.inspection import Position, Site
from scriptref.models.inspector import internals

# Asking a node for its blocks costs more than all else in a walk, and these never have any.
_FLAT = ("aten::", "prim::Constant", "prim::GetAttr", "prim::List", "prim::Tuple", "prim::Call", "prim::Num")
_POSITION = re.compile(r" # (code/[^\n]*\.py):(\d+):(\d+)$", re.MULTILINE)
_MAX_PATHS = 10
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
    """A function or method before inlining. `nodes` takes in its subgraphs.

    `callees` has a function's name for each call, with the path from `self` to its object.
    """

    graph: Any
    nodes: list[tuple[Any, str, bool]] = field(default_factory=list)
    callees: list[tuple[str, str]] = field(default_factory=list)


class Program:
    """A model's code, compiled. Raises what torch raises if it doesn't compile."""

    def __init__(self, archive: Archive, opaque: frozenset[str] = frozenset()) -> None:
        self.archive, self.opaque = archive, opaque
        self._compiled, self.methods = internals.compile_archive(archive.stub(opaque), archive.top_class)
        self.functions = {name: Function(function.graph) for name, function in self._compiled.items()}
        self._callers: dict[str, list[tuple[str, Position | None]]] = defaultdict(list)
        self._paths: list[str] = []
        self._records = {each.name: name for name, it in archive.sources.items() for each in it.definitions}
        self._reached: dict[str, dict[str, dict[str, None]]] = {}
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
                    path = _attribute_path(receiver.node())
                    if kind == "prim::CallMethod":
                        callee += f".{node.s('name')}"
                        receivers.append((receiver.node(), path))
                    if callee in self.functions:
                        function.callees.append((callee, path))
                    # Not the node itself, which a pass may destroy.
                    if callee in self.functions and self._is_torch_function(callee):
                        self._callers[callee].append((name, self.position(node)))
        # The inliner notes only the last name of `self.layers.0`. So that name becomes a key to the whole.
        for node, path in receivers:
            if path:
                node.s_("name", f"<{len(self._paths)}>")
                self._paths.append(path)

    def require_inlinable(self, roots: list[str]) -> None:
        """Refuse what would be too large once inlined, before inlining: a few lines can double 30 times."""
        sizes: dict[str, int] = {}
        depths: dict[str, int] = {}
        callees = {name: [callee for callee, _ in each.callees] for name, each in self.functions.items()}
        for name in TopologicalSorter(callees).static_order():
            sizes[name] = len(self.functions[name].nodes) + sum(sizes[each] - 1 for each in callees[name])
            depths[name] = max((depths[callee] + 1 for callee in callees[name]), default=0)
            limits.enforce(depths[name], limits.MAX_NESTING, "nested calls")
        limits.enforce(sum(sizes[name] for name in roots), limits.MAX_INLINED_NODES, "nodes once inlined")

    def attribute_name(self, name: str) -> str:
        """The name that a `prim::GetAttr` had, before it became a key."""
        return self._paths[int(name[1:-1])].rpartition(".")[2] if name.startswith("<") else name

    def records_run_by(self, root: str) -> tuple[str, ...]:
        """The code records of a function and of all that it calls, its own first."""
        reached, seen = [root], {root}
        for name in reached:
            new = {callee: None for callee, _ in self.functions[name].callees if callee not in seen}
            seen.update(new)
            reached += new
        return tuple(dict.fromkeys(self._records[name] for name in reached if name in self._records))

    def schema(self, name: str) -> Any:
        return self._compiled[name].schema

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

    def inlined_sites(self, node: Any, root: str, module: str | None) -> list[Site]:
        """The sites of a node in the inlined code of the function `root`, which runs in `module`."""
        hierarchy = node.getModuleHierarchy()
        paths = [".".join(self._paths[int(key)] for key in re.findall(r"<(\d+)>\(", hierarchy))]
        classes = [name for name in re.findall(r"\((\w+)\)", hierarchy) if name != "UNKNOWN_TYPE"]
        position = self.position(node)
        function = self.archive.function_at(position)
        owner = classes[-1] if classes else root.split(".")[-2]
        calls = [call for name, call in self._entries(function) if f".{owner}." in name]
        # The inliner records no submodule for a node without outputs, nor for the nodes in its blocks.
        possible = self._reached_from(root).get(function, {})
        in_root = module == self.archive.modules.get(root.rpartition(".")[0])
        if possible and in_root and (paths[0] not in possible or _is_unrecorded(node)):
            paths = list(islice(possible, _MAX_PATHS))
            calls = [call for _, call in self._entries(function)]
        # Constant arguments may have folded the node away in some of several calls.
        caller = calls[0] if len(calls) == 1 else None
        method = root.rpartition(".")[2] if root in self.methods else None
        modules = (None if module is None else f"{module}.{path}".strip(".") for path in paths)
        return [Site(position, each, caller, method) for each in modules]

    def site(self, name: str, node: Any) -> Site:
        """The site of a node in the function `name`, before inlining."""
        caller, call = next(self._entries(name), (name, None))
        module = self.archive.modules.get(caller.rpartition(".")[0])
        methods = (each.rpartition(".")[2] for each in self.methods if name in self._reached_from(each))
        return Site(self.position(node), module, call, next(methods, None))

    def _reached_from(self, root: str) -> dict[str, dict[str, None]]:
        """The functions that `root` leads to, each with the paths of the submodules that run it."""
        if root not in self._reached:
            reached = self._reached[root] = {root: {"": None}}
            waiting = deque([(root, "")])
            while waiting:
                name, path = waiting.popleft()
                for callee, step in self.functions[name].callees:
                    if (inner := f"{path}.{step}".strip(".")) not in reached.setdefault(callee, {}):
                        reached[callee][inner] = None
                        waiting.append((callee, inner))
        return self._reached[root]

    def _entries(self, name: str) -> Iterator[tuple[str, Position | None]]:
        """The calls that lead from other code into `name`, if that is one of torch's own functions."""
        waiting = [name] if self._is_torch_function(name) else []
        seen = set(waiting)
        while waiting:
            for caller, call in self._callers.get(waiting.pop(), ()):
                if not self._is_torch_function(caller):
                    yield caller, call
                elif caller not in seen:
                    seen.add(caller)
                    waiting.append(caller)

    def _is_torch_function(self, name: str) -> bool:
        return name.startswith(_TORCH_CODE) and name.rpartition(".")[0] not in self.archive.modules

    def own_functions(self) -> Iterator[tuple[str, Function]]:
        return (item for item in self.functions.items() if not item[0].startswith(f"{STUB_MODULE}."))


def _is_unrecorded(node: Any) -> bool:
    while node is not None and node.outputsSize():
        node = node.owningBlock().owningNode()
    return node is not None


def _attribute_path(node: Any) -> str:
    names = []
    while node.kind() == "prim::GetAttr":
        names.append(node.s("name"))
        node = node.inputsAt(0).node()
    return ".".join(reversed(names))
