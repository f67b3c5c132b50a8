"""What a method takes, gives and does, read from its inlined graph: state, devices, training and dtypes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from scriptref.backend.passes import attribute_path
from scriptref.models.archive.tensors import TensorKind
from scriptref.models.description import MethodParameter
from scriptref.models.inspection import DeviceUse, MethodFacts, Site, TrainingUse
from scriptref.models.inspector import aliases, dtypes, internals
from scriptref.models.inspector.program import Program
from scriptref.models.inspector.result_dtypes import result_dtypes
from scriptref.script.types import parse_type

MAX_USES = 10
_WITH_A_MODE = re.compile(r"aten::(\w*dropout_?|batch_norm|rrelu_?|lstm|gru|rnn_\w+|scaled_dot_product\w+)")
_PLAIN_TYPES = ("NoneType", "BoolType", "IntType", "FloatType", "StringType", "DeviceObjType")
_RATES = ("p", "dropout", "dropout_p")
_UNKNOWN = object()

_schema = cache(internals.schema_of)


def behaviour(program: Program, name: str, graph: Any, nodes: dict[str, list[Any]]) -> MethodFacts:
    """`graph` is the method `name` inlined, and `nodes` are its nodes by kind."""
    method = _InlinedMethod(program, nodes, lambda node: program.inlined_sites(node, name, "")[0])
    schema = program.schema(name)
    parameters = tuple(
        MethodParameter(
            each.name,
            _spelled(each.type),
            _default(each),
            dtypes.needs_float(value),
        )
        for each, value in list(zip(schema.arguments, graph.inputs(), strict=False))[1:]
    )
    writes: dict[str, str | None] = {}
    for path, flag in method.writes():
        writes[path] = writes.get(path, flag) and flag
    return MethodFacts(
        parameters,
        _spelled(schema.returns[0].type),
        program.records_run_by(name),
        writes,
        tuple(method.devices()),
        tuple(method.training()),
        *dtypes.of_first_result(graph),
        # A `with` block may be one of autocast.
        result_dtypes(graph, method.stored, trusted="prim::Enter" not in nodes),
    )


def _default(parameter: Any) -> str | None:
    try:
        return repr(parameter.default_value)[:80] if parameter.has_default_value() else None
    except RuntimeError:  # A member of an Enum can't be read without its Python class.
        return "..."


def _spelled(type_: Any) -> str:
    """As Python writes it. A named tuple is spelled as a tuple, which is what a host sees."""
    return re.sub(r"__torch__\.|___torch_mangle_\d+\.", "", str(parse_type(type_.str())))


@dataclass(frozen=True, slots=True)
class _InlinedMethod:
    program: Program
    nodes: dict[str, list[Any]]
    site: Callable[[Any], Site]

    def path(self, value: Any) -> str | None:
        return attribute_path(value, self.program.attribute_name)

    def stored(self, value: Any) -> TensorKind | None:
        """The tensor that an attribute holds, unless the method may put another there."""
        path = self.path(value) or ""
        assigned = (node.s("name") for node in self.nodes.get("prim::SetAttr", ()))
        return None if path.rpartition(".")[2] in assigned else self.program.archive.tensors.get(path)

    def matching(self, kinds: re.Pattern[str]) -> Iterator[Any]:
        return (node for kind, nodes in self.nodes.items() if kinds.fullmatch(kind) for node in nodes)

    def writes(self) -> Iterator[tuple[str, str | None]]:
        """Each attribute that is assigned or changed in place, with the flag that this depends on."""
        for node in self.nodes.get("prim::SetAttr", ()):
            if (owner := self.path(node.inputsAt(0))) is not None:
                yield f"{owner}.{node.s('name')}".lstrip("."), self.guard(node)
        for node, value in aliases.written(self.nodes):
            if path := self.path(value):
                yield path, self.guard(node)
        for node in self.nodes.get("aten::batch_norm", ()):
            given = _arguments(node)
            if (flag := self.mode(node, given)) is not False:
                statistics = (given["running_mean"], given["running_var"])
                paths = (self.path(value) for each in statistics for value in aliases.origins(each))
                yield from ((path, None if flag is True else str(flag)) for path in paths if path)

    def guard(self, node: Any) -> str | None:
        """The `training` attribute without which a node doesn't run."""
        while (owner := (block := node.owningBlock()).owningNode()) is not None:
            taken = owner.kind() == "prim::If" and next(owner.blocks()).returnNode() == block.returnNode()
            if taken and (flag := self.flag(owner.inputsAt(0))):
                return flag
            node = owner
        return None

    def flag(self, value: Any) -> str | None:
        """The `training` attribute that a condition is, or starts with, as in `self.training and x`."""
        while value.node().kind() == "prim::If":
            otherwise = list(list(value.node().blocks())[1].outputs())[value.offset()]
            if _constant(otherwise) is True:
                return None
            value = value.node().inputsAt(0)
        path = self.path(value)
        return path if path and path.rpartition(".")[2] == "training" else None

    def mode(self, node: Any, given: dict[str, Any]) -> bool | str:
        """Whether a node acts as in training, or the attribute that decides it."""
        rate = next((_constant(given[name]) for name in _RATES if name in given), _UNKNOWN)
        if rate == 0 or ("running_mean" in given and _constant(given["running_mean"]) is None):
            return False
        switch = given.get("train", given.get("training"))
        if switch is None:
            always = isinstance(rate, float) and "dropout_p" in given
        else:
            always = _constant(switch) is True
        if always:
            # Attention sets its rate to 0 in eval mode, and then skips a dropout that is always on.
            is_computed = rate is _UNKNOWN and node.owningBlock().owningNode() is not None
            return self.guard(node) or not is_computed
        if switch is not None and switch.node().kind() == "prim::If":
            # BatchNorm writes `True if self.training else <it has no statistics>`.
            switch = switch.node().inputsAt(0)
        return (switch is not None and self.flag(switch)) or False

    def training(self) -> Iterator[TrainingUse]:
        counts: dict[bool | str, int] = {}
        for node in self.matching(_WITH_A_MODE):
            if mode := self.mode(node, _arguments(node)):
                counts[mode] = counts.get(mode, 0) + 1
                if counts[mode] <= (MAX_USES if mode is True else 1):
                    yield TrainingUse(node.kind(), None if mode is True else str(mode), self.site(node))

    def devices(self) -> Iterator[DeviceUse]:
        counts: dict[tuple[str | None, str | None, bool], int] = {}
        for device, attribute, node in self._placing():
            conditional = node.owningBlock().owningNode() is not None
            key = device, attribute, conditional
            counts[key] = counts.get(key, 0) + 1
            if counts[key] <= MAX_USES:
                yield DeviceUse(device, attribute, self.site(node), conditional)

    def _placing(self) -> Iterator[tuple[str | None, str | None, Any]]:
        """The nodes that put a tensor on a device that doesn't come from an argument."""
        for name in ("cpu", "cuda"):
            yield from ((name, None, node) for node in self.nodes.get(f"aten::{name}", ()))
        named = self.program.archive.names_devices
        for kind in ("aten::device", *(("prim::Constant", "prim::GetAttr") if named else ())):
            for node in self.nodes.get(kind, ()):
                if node.output().type().kind() != "DeviceObjType":
                    continue
                source = node.inputsAt(0) if kind == "aten::device" else node.output()
                value, attribute = _constant(source), self.path(source)
                if value is _UNKNOWN and not attribute:
                    continue
                device = None if attribute else str(value)[:80]
                yield from ((device, attribute, user) for user in _making_tensors(node.output().uses()))


def _making_tensors(uses: Sequence[Any]) -> Iterator[Any]:
    """A device that is only compared with another needn't exist."""
    users = (use.user for use in uses if use.user.kind().startswith("aten::"))
    return (user for user in users if any(each.type().kind() == "TensorType" for each in user.outputs()))


def _arguments(node: Any) -> dict[str, Any]:
    schema = _schema(node.schema())
    return dict(zip((each.name for each in schema.arguments), node.inputs(), strict=False)) if schema else {}


def _constant(value: Any) -> object:
    is_plain = value.node().kind() == "prim::Constant" and value.type().kind() in _PLAIN_TYPES
    return value.toIValue() if is_plain else _UNKNOWN
