"""The operators of a compiled model: those of its inlined methods, and of the code that runs besides."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from scriptref.models.archive.contents import STATE_HOOKS
from scriptref.models.inspection import UNRESOLVED_CALLS, Inspection, Reading, SideCode, Site
from scriptref.models.inspector.passes import after_passes
from scriptref.models.inspector.program import Program, subgraph, walk

MAX_SITES = 10
MAX_NODES_LOCATED = 200


class _Walker:
    def __init__(self, program: Program, passes: tuple[str, ...], locate: Callable[[str], bool]) -> None:
        self.program = program
        self.passes = passes
        self.locate = locate
        self.unresolved: set[str] = set()
        self.located: Counter[str] = Counter()
        self.sites: dict[str, dict[Site, None]] = defaultdict(dict)
        self.forks: list[tuple[Any, str, str | None]] = []

    def operators(self, graph: Any, name: str, module: str | None) -> tuple[str, ...]:
        """The operators in `graph` after the passes. It is code of the function `name` in `module`."""
        kinds = set()
        inlined = after_passes(graph, self.passes)
        for node, kind, _ in walk(inlined):
            if self.program.is_stand_in(node, kind):
                continue
            kinds.add(kind)
            if kind in UNRESOLVED_CALLS and not _calls_native_method(node, kind):
                self.unresolved.add(kind)
            if self.locate(kind) and self.located[kind] < MAX_NODES_LOCATED:
                self.located[kind] += 1
                self.sites[kind] |= dict.fromkeys(self.program.inlined_sites(node, name, module))
            if inner := subgraph(node, kind):
                self.forks.append((inner, name, self.program.inlined_sites(node, name, module)[0].module))
        return tuple(sorted(kinds))


def _calls_native_method(node: Any, kind: str) -> bool:
    """Methods of other classes are inlined. One of a C++ class is as definite as an operator is."""
    return kind == "prim::CallMethod" and bool(node.inputsAt(0).type().kind() == "ClassType")


def list_program(program: Program, reading: Reading, locate: Callable[[str], bool]) -> Inspection:
    """The operators that a `reading` of a model finds, with the sites of those that `locate` asks for."""
    archive = program.archive
    hooks = [name for name in program.functions if name.rpartition(".")[2] in STATE_HOOKS]
    # What the top class has besides methods are forward hooks. Those of submodules are ordinary calls.
    members = [name for name in program.functions if name.rpartition(".")[0] == archive.top_class]
    forward_hooks = [name for name in members if name not in program.methods]
    program.require_inlinable(list({*members, *hooks}))
    methods = program.methods
    if reading.methods is not None:
        methods = [name for name in methods if name.rpartition(".")[2] in reading.methods]
        hooks, forward_hooks = [], []

    walker = _Walker(program, reading.passes, locate)
    found = {}
    for name in dict.fromkeys([*methods, *hooks, *forward_hooks]):
        module = archive.modules.get(name.rpartition(".")[0])
        found[name] = module, walker.operators(program.functions[name].graph, name, module)
    side_code = [SideCode("state_hook", name, *found[name]) for name in sorted(hooks)]
    side_code += [SideCode("forward_hook", name, *found[name]) for name in sorted(forward_hooks)]
    while walker.forks:
        graph, name, module = walker.forks.pop()
        side_code.append(SideCode("fork", name, module, walker.operators(graph, name, module)))
    return Inspection(
        ops=tuple(sorted({kind for name in methods for kind in found[name][1]})),
        methods={name.rpartition(".")[2]: found[name][1] for name in methods},
        side_code=tuple(dict.fromkeys(side_code)),
        unresolved=tuple(sorted(walker.unresolved)),
        sites={kind: tuple(sites)[:MAX_SITES] for kind, sites in walker.sites.items()},
    )
