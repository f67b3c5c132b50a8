"""One attempt to mend a saved model: load it, perhaps freeze it, and rewrite each of its graphs."""

import copy
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from scriptref.backend import compat, passes
from scriptref.models.criteria import Criteria
from scriptref.models.given import reading_of
from scriptref.models.inspector import internals
from scriptref.models.records import Verdict
from scriptref.save.runtime.checks import CHECKING, DroppedCheck, drop_checks
from scriptref.save.runtime.replacing import Choice, Replaced, Replacer
from scriptref.save.runtime.rulebook import Rulebook

_C: Any = torch._C

ExampleCall = tuple[str, Sequence[Any], dict[str, Any]]
"""A method's name, its arguments and its keywords."""


@dataclass(frozen=True, slots=True)
class Mending:
    """What is to be done to `file`, of which `check` gave `verdict`."""

    file: Path
    verdict: Verdict
    criteria: Criteria
    rulebook: Rulebook
    examples: Sequence[ExampleCall]
    unguarded: bool
    freezes: bool = False


@dataclass(slots=True)
class Mended:
    """`module` is a `torch._C.ScriptModule`. `checks` are those that were dropped."""

    module: Any
    was_training: bool = False
    moved_to_cpu: bool = False
    replaced: list[Replaced] = field(default_factory=list)
    checks: list[DroppedCheck] = field(default_factory=list)


def mend(mending: Mending, out: Path) -> Mended:
    """Write `out`. A rewrite whose assumption is false on one of the examples isn't used there."""
    refuted: set[Choice] = set()
    while True:
        mended = _rewritten(mending, Replacer(mending.rulebook, mending.criteria, refuted))
        if not mending.examples or not any(each.assumptions for each in mended.replaced):
            break
        if not (found := _trial(mending, refuted)):
            break
        refuted |= found
    mended.module.save(str(out), extra_files(mending.file))
    return mended


def _trial(mending: Mending, refuted: Collection[Choice]) -> set[Choice]:
    """The first choice that the examples refute. What follows it ran on wrong values, and proves nothing."""
    tripwires: dict[str, Choice] = {}
    module = _rewritten(mending, Replacer(mending.rulebook, mending.criteria, refuted, tripwires)).module
    with warnings.catch_warnings(record=True) as seen, torch.no_grad(), compat.unoptimised():
        warnings.simplefilter("always")
        for method, arguments, keywords in copy.deepcopy(mending.examples):
            # A wrong rewrite may raise after its tripwire. An example may also be wrong for the model.
            with suppress(RuntimeError, IndexError, torch.jit.Error):
                module._get_method(method)(*arguments, **keywords)
    tripped = [tripwires[key] for each in seen if (key := str(each.message).partition(" (")[0]) in tripwires]
    return {choice for choice in tripped if choice[1] == tripped[0][1]}


def _rewritten(mending: Mending, replacer: Replacer) -> Mended:
    findings, target = mending.verdict.findings, mending.criteria.target
    to_cpu = bool(target and "cpu" in target.devices) and any(
        each != "cpu" for each in mending.verdict.devices
    )
    loaded = compat.load(str(mending.file), map_location="cpu" if to_cpu else None)
    mended = Mended(loaded._c, moved_to_cpu=to_cpu, replaced=replacer.replaced)
    if mending.freezes:
        mended.was_training = any(getattr(each, "training", False) for each in loaded.modules())
        mended.module = _frozen(loaded, mending.verdict)
    operators = {each.operator for each in findings if each.operator}
    # Loading compiles all the code. A target's list is only held against what the top module's methods run.
    all_code = any(each.kind == "does_not_load" for each in findings)
    for graph in () if mending.freezes else _submodule_graphs(loaded):
        if operators & _kinds_once_inlined(graph):
            for each in _flattened(graph):
                replacer.replace_in(each, operators, exact_only=not all_code)
    read = reading_of(target).methods if target and not all_code else None
    for graph in compat.method_graphs(mended.module, read):
        if mending.freezes or operators & _kinds_once_inlined(graph):
            for each in _flattened(graph):
                if operators & CHECKING:
                    mended.checks += drop_checks(each, mending.unguarded)
                replacer.replace_in(each, operators)
    return mended


def _kinds_once_inlined(graph: Any) -> set[str]:
    inlined = internals.inlined_copy(graph)
    return compat.graph_kinds(inlined).union(*map(compat.graph_kinds, compat.forked_graphs(inlined)))


def _submodule_graphs(module: Any, seen: set[str] | None = None) -> Iterator[Any]:
    """The methods of each class of submodule. Callees come first: inlining keeps what it read of them."""
    seen = set() if seen is None else seen
    for child in module.children():
        if (name := child._c._type().qualified_name()) not in seen:
            seen.add(name)
            yield from _submodule_graphs(child, seen)
            yield from compat.method_graphs(child._c)


def _flattened(graph: Any) -> Iterator[Any]:
    """A graph and those of its forks, with their calls inlined, so that a node's constants are in sight."""
    _C._jit_pass_inline(graph)
    internals.fold_scalars(graph)
    passes.fold_dict_lookups(graph)
    passes.remove_idle_code(graph)
    for node in (node for kind in compat.FORKS for node in graph.findAllNodes(kind)):
        yield from _flattened(node.g("Subgraph"))
    yield graph


def _frozen(loaded: Any, verdict: Verdict) -> Any:
    """`torch.jit.freeze` would also fold layers together, and keep only `forward`."""
    for each in loaded.modules():
        if each._c.hasattr("training"):
            each._c.setattr("training", False)
    module = loaded._c
    graphs = [internals.inlined_copy(each) for each in compat.method_graphs(module)]
    read = {node.s("name") for graph in graphs for node in graph.findAllNodes("prim::GetAttr")}
    attributes = _C._jit_debug_module_iterators(module)["named_attributes"]
    # What no code reads is there for the host, such as a list of labels.
    unread = (
        name
        for name, value in attributes
        if name not in {*read, "training", "_is_full_backward_hook"}
        and not isinstance(value, _C.ScriptObject)
    )
    changed = (name for method in verdict.methods for name in method.changes)
    return _C._freeze_module(module, sorted({*module._method_names(), *unread, *changed}))


def extra_files(file: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(file) as archive:
        parts = ((name, name.split("/", 2)) for name in archive.namelist())
        return {path[2]: archive.read(name) for name, path in parts if path[1:-1] == ["extra"]}
