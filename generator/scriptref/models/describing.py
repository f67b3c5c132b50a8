"""From a saved file, and what torch found in its code, to the description of a model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from scriptref.models.archive.contents import Archive
from scriptref.models.archive.making import Provenance
from scriptref.models.description import Description, FixedDevice, Method, Place, TrainingCode
from scriptref.models.inspection import Inspection, MethodFacts, Site, TrainingUse
from scriptref.models.origins import Origins

MAX_PLACES = 10
_RANDOM = ("aten::rand", "aten::bernoulli", "aten::normal", "aten::uniform")


def describe(origins: Origins, inspection: Inspection) -> Description:
    archive = origins.archive
    methods = tuple(_method(name, each, archive) for name, each in inspection.behaviours.items())
    return Description(
        methods,
        archive.devices,
        tuple(_fixed_devices(origins, inspection)),
        tuple(_training(origins, inspection, methods)),
    )


def _method(name: str, seen: MethodFacts, archive: Archive) -> Method:
    parameters = (
        f"{it.name}: {it.type}" + (f" = {it.default}" if it.default else "") for it in seen.parameters
    )
    like = seen.result_like
    return Method(
        name,
        f"{name}({', '.join(parameters)}) -> {seen.returns}",
        seen.parameters,
        seen.returns,
        _made(name, seen, archive),
        archive.examples.get(name),
        tuple(sorted(path for path, flag in seen.writes.items() if not flag or archive.settings.get(flag))),
        seen.result_dtype,
        seen.parameters[like].name if like is not None and like >= 0 else None,
        seen.results,
    )


def _made(name: str, seen: MethodFacts, archive: Archive) -> Literal["traced", "scripted", "mixed"] | None:
    records = [archive.provenance.get(record, Provenance()) for record in seen.records]
    traced = name in archive.examples or any(each.has_stacks for each in records)
    # A record holds several classes, so source beside a trace may be that of a method that this never calls.
    own_source = bool(records) and name in records[0].compiled and name not in archive.examples
    scripted = own_source or any(each.compiled for each in records[bool(traced) :])
    return "mixed" if traced and scripted else "traced" if traced else "scripted" if scripted else None


def _fixed_devices(origins: Origins, inspection: Inspection) -> Iterator[FixedDevice]:
    archive = origins.archive
    sites: dict[tuple[str, str, bool], list[Site]] = defaultdict(list)
    for method, seen in inspection.behaviours.items():
        for use in seen.devices:
            stored = archive.device_settings.get(use.attribute or "") or archive.settings.get(
                use.attribute or ""
            )
            if isinstance(device := use.device or stored, str) and use.attribute not in seen.writes:
                sites[device, method, not use.conditional].append(use.site)
    for key, found in sites.items():
        yield FixedDevice(*key, _places(origins, found))


def _training(origins: Origins, inspection: Inspection, methods: Iterable[Method]) -> Iterator[TrainingCode]:
    settings = origins.archive.settings
    uses: dict[bool, list[TrainingUse]] = defaultdict(list)
    for seen in inspection.behaviours.values():
        for use in seen.training:
            if not use.flag or settings.get(use.flag):
                uses[not use.flag].append(use)
    for fixed, found in uses.items():
        operators = tuple(sorted({use.operator for use in found}))
        yield TrainingCode(operators, fixed, _places(origins, [use.site for use in found]))
    # Code such as `if self.training: x = x + noise` leaves only its random numbers in a trace.
    traces = [method.name for method in methods if method.made == "traced"]
    random = {name for each in traces for name in inspection.methods[each] if name.startswith(_RANDOM)}
    if random and settings.get("training") and True not in uses:
        sites = [use.site for use in inspection.uses if use.call.operator in random]
        yield TrainingCode(tuple(sorted(random)), True, _places(origins, sites))


def _places(origins: Origins, sites: list[Site]) -> tuple[Place, ...]:
    return tuple(dict.fromkeys(map(origins.place, sites[:MAX_PLACES])))
