"""Probe a module: build it, script it, save and load it, and compare what it computes with eager."""

import inspect
import io
import textwrap
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.modules.lazy import LazyModuleMixin

from scriptref.catalog.records import Condition, Difference, Signature
from scriptref.introspect import candidates, compat, results, workers
from scriptref.introspect.calls import parameters_text
from scriptref.introspect.compiler import message_of, ops_of
from scriptref.introspect.names import Subject
from scriptref.introspect.samples import Samples, usual_shapes
from scriptref.introspect.tracing import traced_ops
from scriptref.introspect.types import shown_type
from scriptref.tables.observations import Observation, Rejected
from scriptref.tables.rows import ModuleRow

_ALONE = "def build():\n    return {build}.eval()\n"
_CALLED = "def build():\n    module = {build}.eval()\n    module({inputs})\n    return module\n"
_CHILD = """\
class Parent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.child = {build}

    def forward(self, {parameters}):
{use}


def build():
    return Parent().eval()
"""


@dataclass(frozen=True, slots=True)
class _Loaded:
    """A probe's module, as Python has it and after scripting, saving and loading."""

    source: str
    eager: Any
    loaded: Any


def observe(subject: Subject, row: ModuleRow | None, samples: Samples) -> Observation:
    row = row or ModuleRow(name=subject.name)
    build = row.build.strip() or _construction(subject, samples)
    if not build:
        return Observation(
            doubt="No constructor arguments are known for it. Add a row to the `modules` table."
        )
    module = samples.compiler.evaluate(build).eval()
    lazy = isinstance(module, LazyModuleMixin)
    names = _required(module.forward)
    alone = _round_trip(_ALONE.format(build=build), samples)
    hopeless = isinstance(alone, Rejected) and not lazy
    inputs = None if hopeless else row.inputs or _inputs(build, module, names, samples)
    result, conditions = alone, []
    if isinstance(alone, Rejected) and lazy and inputs:
        result = _round_trip(_CALLED.format(build=build, inputs=", ".join(inputs)), samples)
        conditions = [Condition("Scripts only after one eager call.", alone.source, alone.message)]
    elif isinstance(alone, _Loaded) and not _has_forward(alone.loaded) and inputs:
        names = ["input"] if row.use else names
        use = textwrap.indent(row.use.strip() or f"return self.child({', '.join(names)})", " " * 8)
        result = _round_trip(_CHILD.format(build=build, parameters=", ".join(names), use=use), samples)
        conditions = [
            Condition("Works only as a child of another module: alone, it has no `forward`.", alone.source)
        ]
    if isinstance(result, Rejected):
        # A class that failed to script can't be scripted again in this process.
        workers.retire()
        return Observation(rejected=result)
    if not _has_forward(result.loaded):
        text = "Scripts and saves, but has no `forward`. Use it as a base class."
        return Observation(
            (Signature(f"{subject.name}(...)", (), "None", (), result.source),),
            (Condition(text, result.source),),
        )
    described = alone if isinstance(alone, _Loaded) and compat.forward_methods(alone.loaded) else result
    return _compared(subject, described, result, inputs, conditions, samples)


def _compared(
    subject: Subject,
    described: _Loaded,
    result: _Loaded,
    inputs: tuple[str, ...] | None,
    conditions: list[Condition],
    samples: Samples,
) -> Observation:
    traced, differences, ops = None, [], ops_of(result.loaded)
    if inputs is not None:
        eager = results.run(result.eager, samples.compiler.values(inputs))
        with compat.unoptimised():
            script = results.run(result.loaded, samples.compiler.values(inputs))
        if script.error and not eager.error:
            return Observation(rejected=Rejected(result.source, f"It scripts, but a call of it {script}"))
        if kind := results.difference(eager, script):
            named = tuple(zip(_required(result.eager.forward), inputs, strict=False))
            code = f"build()({', '.join(name for name, _ in named)})"
            differences.append(Difference(code, named, result.source, str(eager), str(script), kind))
        traced = traced_ops(result.eager, samples.compiler.values(inputs))
    methods = compat.forward_methods(described.loaded)
    # A container has no `forward` of its own, and the parent's would say nothing about it.
    own = _has_forward(described.loaded) and type(described.eager).__name__ == "Parent"
    signatures = []
    for method in methods[:1]:
        parameters = candidates.parameters_of(method.schema)[1:]
        returns = shown_type(method.schema.returns[0].type)
        text = f"{subject.name}(...)" + (
            "" if own else f".forward({parameters_text(parameters)}) -> {returns}"
        )
        signatures.append(Signature(text, parameters, returns, ops, result.source, traced))
    return Observation(tuple(signatures), tuple(conditions), tuple(differences), ran=inputs is not None)


def _construction(subject: Subject, samples: Samples) -> str | None:
    """An expression that builds the module from its required arguments."""
    declared = inspect.signature(subject.value).parameters
    names = _required(subject.value)
    variables = [
        (name, getattr(declared[name].annotation, "__name__", "int").replace("_empty", "int"))
        for name in names
    ]
    values = samples.working(lambda *each: subject.value(**dict(zip(names, each, strict=True))), variables)
    if values is None:
        return None
    return (
        f"{subject.name}({', '.join(f'{name}={value}' for name, value in zip(names, values, strict=True))})"
    )


def _inputs(build: str, module: Any, names: list[str], samples: Samples) -> tuple[str, ...] | None:
    def call(*values: object) -> object:
        # A lazy module takes its sizes from its first call, even one that fails.
        return (samples.compiler.evaluate(build).eval() if lazy else module)(*values)

    lazy, kind = isinstance(module, LazyModuleMixin), type(module).__name__
    return samples.working(
        call, [(name, "Tensor") for name in names], [*usual_shapes(kind), *usual_shapes(kind, size=4)]
    )


def _required(function: Any) -> list[str]:
    declared = inspect.signature(function).parameters.values()
    return [
        p.name for p in declared if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]


def _has_forward(module: Any) -> bool:
    return any(method.name == "forward" for method in compat.forward_methods(module))


def round_trip(module: torch.nn.Module) -> Any:
    """A module after scripting, saving and loading."""
    buffer = io.BytesIO()
    compat.save(compat.script(module), buffer)
    buffer.seek(0)
    return compat.load(buffer)


def _round_trip(source: str, samples: Samples) -> _Loaded | Rejected:
    torch.default_generator.manual_seed(0)
    module = samples.compiler.load(source).build()
    try:
        return _Loaded(source, module, round_trip(module))
    except Exception as error:
        return Rejected(source, message_of(error))
