"""Probe everything that a configuration names, in workers, and gather what was seen."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from msgspec import structs

from scriptref.catalog.records import Rewrite, Rule
from scriptref.errors import InputError
from scriptref.host import Progress
from scriptref.introspect import forms, functions, modules, recorded, registry, special_methods
from scriptref.introspect.names import MODULES, Subject
from scriptref.introspect.session import Session, session
from scriptref.introspect.tracing import trace_signatures
from scriptref.introspect.workers import Died, run_keyed
from scriptref.tables.config import Config
from scriptref.tables.observations import Name, Observation, Observed
from scriptref.tables.rows import Row

Tasks = dict[Hashable, Callable[[], Any]]

# Tasks for each new worker. A worker starts with cold caches, so slow kinds of task get few workers.
_MODULES_PER_BATCH = 200
_FUNCTIONS_PER_BATCH = 800
_ROWS_PER_BATCH = 300


def survey(config: Config, progress: Progress) -> Observed:
    with session(config) as work:
        subjects = _with_kinds(work)
        seen = _run(work, subjects, config.settings.timeout, progress)
    tables, overloads = work.tables, seen["overloads"]
    if isinstance(overloads, Died):
        raise InputError(f"torch's operator registry can't be read: {overloads.message}")
    names = {s.name: Name(s.namespace, s.kind, bool(getattr(s.value, "__doc__", None))) for s in subjects}
    for form in tables.forms:
        if form.api.startswith("syntax."):
            names.setdefault(form.api, Name("syntax", "syntax", title=form.title or None))
    apis = _observations(work, names, seen)
    # `dict.__lt__` exists, but no operand makes it work in Python either.
    names = {name: place for name, place in names.items() if apis[name] != Observation() or "__" not in name}
    storages = (seen["storage", dtype] for dtype in registry.dtypes())
    libraries = "".join(f"torch.ops.load_library({path!r})\n" for path in config.settings.libraries)
    return Observed(
        torch_version=str(torch.__version__),
        prelude=work.compiler.prelude + libraries + "\n\n",
        tables=tables,
        names=names,
        apis=apis,
        overloads=overloads,
        differences=tuple(
            (row, found)
            for index, row in enumerate(tables.differences)
            if not isinstance(found := seen["differences", index], Died)
        ),
        workarounds=tuple(
            (row, found)
            for index, row in enumerate(tables.workarounds)
            if isinstance(found := seen["workarounds", index], Rewrite)
        ),
        rules=tuple(found for found in seen.values() if isinstance(found, Rule)),
        broken=tuple(_broken_rows(work, seen)),
        entry_points={} if isinstance(seen["entry points"], Died) else seen["entry points"],
        storages=tuple(sorted({name for name in storages if isinstance(name, str)})),
        stdlib=config.settings.stdlib,
        sources=work.sources,
        timed_out=any(isinstance(each, Died) and each.timed_out for each in seen.values()),
    )


def _with_kinds(work: Session) -> list[Subject]:
    """A function with a row in the modules table, such as `weight_norm`, is judged by the module it makes."""
    rows = {row.name for row in work.tables.modules}
    return [
        Subject(s.namespace, s.attribute, "module", s.value) if s.name in rows else s for s in work.subjects
    ]


def _run(work: Session, subjects: list[Subject], timeout: float, progress: Progress) -> dict[Hashable, Any]:
    """The result of every task. Those of the second round need results of the first."""
    tasks = _api_tasks(work, subjects)
    # A failing module or class costs its worker, so these stay apart from tasks that share warm caches.
    failing = {row.name for row in work.tables.unsupported_modules}
    kinds = {s.name: "spoiling" if s.name in failing or s.kind == "class" else s.kind for s in subjects}

    def group(*wanted: str) -> Tasks:
        return {name: task for name, task in tasks.items() if kinds[name] in wanted}

    first: list[tuple[Tasks, int]] = [
        (group("module"), _MODULES_PER_BATCH),
        (group("spoiling"), _ROWS_PER_BATCH),
        (group("function", "method", "property"), _FUNCTIONS_PER_BATCH),
        (_row_tasks(work), _ROWS_PER_BATCH),
        # Alone in its worker, since a probe may import something that registers more operators.
        ({"overloads": registry.overloads}, 1),
    ]
    seen = run_keyed(first, timeout, lambda done, total: progress(done, total * 5 // 4))

    second: Tasks = {
        ("traced", s.name): partial(trace_signatures, s, found.signatures, work.samples)
        for s in subjects
        if _is_traced(s) and isinstance(found := seen[s.name], Observation) and found.signatures
    }
    for index, row in enumerate(work.tables.differences):
        if isinstance(died := seen["differences", index], Died) and died.crashed:
            second["differences", index] = partial(recorded.fatal_difference, row, died, work.compiler)
    later = run_keyed(
        [(second, _ROWS_PER_BATCH)], timeout, lambda done, total: progress(4 * total + done, 5 * total)
    )
    return seen | later


def _is_traced(subject: Subject) -> bool:
    """Tracing runs a function on made-up values, which we don't do to a user's code."""
    ours = subject.namespace == "torch.Tensor" or (
        subject.namespace in MODULES and subject.namespace.startswith("torch")
    )
    return (
        ours and subject.kind in ("function", "method", "property") and not subject.attribute.startswith("_")
    )


def _api_tasks(work: Session, subjects: list[Subject]) -> dict[str, Callable[[], Observation]]:
    rows = {row.name: row for row in work.tables.modules}
    operators = {row.method: row for row in work.tables.operator_forms}
    described = {row.api for row in work.tables.forms if not (row.limit or row.argument)}

    def observe(subject: Subject) -> Observation:
        if subject.kind == "module":
            return modules.observe(subject, rows.get(subject.name), work.samples)
        if subject.receiver and subject.attribute in operators:
            return special_methods.observe(subject, operators[subject.attribute], work.compiler)
        return functions.observe(subject, work.compiler, guess=subject.name not in described)

    return {each.name: partial(observe, each) for each in subjects}


def _row_tasks(work: Session) -> Tasks:
    runners: dict[str, Callable[..., Any]] = {
        "forms": forms.observe,
        "differences": recorded.difference,
        "workarounds": recorded.workaround,
        "rules": recorded.rule,
    }
    tasks: Tasks = {
        (table, index): partial(runner, row, work.compiler)
        for table, runner in runners.items()
        for index, row in enumerate(getattr(work.tables, table))
    }
    tasks["entry points"] = registry.entry_points
    return tasks | {("storage", dtype): partial(registry.storage_of, dtype) for dtype in registry.dtypes()}


def _observations(
    work: Session, names: Mapping[str, Name], seen: Mapping[Hashable, Any]
) -> dict[str, Observation]:
    parts: dict[str, list[Observation]] = {name: [] for name in names}
    for name in parts.keys() & seen.keys():
        found = seen[name]
        if isinstance(found, Died):
            found = Observation(doubt=f"Its probe didn't finish: {found.message}.")
        elif isinstance(traced := seen.get(("traced", name)), tuple):
            found = structs.replace(found, signatures=traced)
        parts[name].append(found)
    for index, row in enumerate(work.tables.forms):
        if row.api in parts and isinstance(found := seen["forms", index], Observation):
            parts[row.api].append(found)
    return {name: forms.combine(each) for name, each in parts.items()}


def _broken_rows(work: Session, seen: Mapping[Hashable, Any]) -> Iterator[tuple[Row, str]]:
    for table in ("forms", "differences", "workarounds", "rules"):
        for index, row in enumerate(getattr(work.tables, table)):
            if isinstance(found := seen[table, index], Died | str):
                yield row, found if isinstance(found, str) else found.message
