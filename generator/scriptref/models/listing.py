"""The operators of models, and how they compare with a target."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, field, structs

from scriptref.catalog import Catalog, Target
from scriptref.catalog.fit import refused, refused_overloads
from scriptref.config.settings import Config
from scriptref.errors import InputError
from scriptref.isolation import host
from scriptref.models import releases
from scriptref.models.archive.contents import Archive
from scriptref.models.describing import describe
from scriptref.models.description import Description, FixedDevice, Place, TrainingCode
from scriptref.models.given import GivenModel, StrPath, inspect, judged_operators, read_models, reading_of
from scriptref.models.golden import Entry, HubModel
from scriptref.models.inspection import Inspection
from scriptref.models.judging import LIBRARY_ADVICE
from scriptref.models.origins import Origins
from scriptref.models.settings import extensions_from, find_target, open_catalog

UNRESOLVED = "A call that survives inlining can't be inspected."

_Placed = TypeVar("_Placed", FixedDevice, TrainingCode)


class Comparison(Struct, frozen=True):
    """`missing` maps what the models use and the target doesn't allow to those models.

    `forbidden` has the target's reasons for the missing operators that it forbids.
    """

    name: str
    missing: dict[str, tuple[str, ...]]
    forbidden: dict[str, str]
    unused: tuple[str, ...]


class Listing(Struct, frozen=True):
    """Models by name, the union of their operators, and the comparison with a target if one was given.

    `needs` has the operators that the target would find in each model that could be listed, as `check` judges
    them. Those differ from its entry's if the target reads only `forward`, or runs passes.
    """

    models: dict[str, Entry]
    union: tuple[str, ...]
    target: Comparison | None = None
    needs: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def errors(self) -> tuple[str, ...]:
        return tuple(entry.error for entry in self.models.values() if entry.error)

    @property
    def needed(self) -> tuple[str, ...]:
        return tuple(sorted(set().union(*self.needs.values()))) if self.needs else self.union

    @property
    def unresolved(self) -> tuple[str, ...]:
        """The calls that survive inlining, which no allowlist can make pass."""
        return tuple(sorted({name for model in self.models for name in self._unresolved_in(model)}))

    @property
    def allowable(self) -> tuple[str, ...]:
        """What the models need, less the unresolved calls and what the target forbids."""
        barred = {*self.unresolved, *(self.target.forbidden if self.target else ())}
        return tuple(name for name in self.needed if name not in barred)

    def _unresolved_in(self, model: str) -> set[str]:
        return self.models[model].unresolved.intersection(self.needs.get(model, self.union))


def list_operators(
    models: Iterable[StrPath],
    *,
    target: Target | StrPath | None = None,
    catalog: Catalog | StrPath | None = None,
    libraries: Iterable[StrPath] = (),
    imports: Iterable[str] = (),
    config: Config | None = None,
    progress: host.Progress = host.no_progress,
) -> Listing:
    """List saved models, golden files and reference-models files, as `scriptref ops` does."""
    found = None if target is None else find_target(target, open_catalog(catalog), config)
    runtime = found[1] if found else None
    extensions = extensions_from(libraries, imports, config)
    inspected = inspect(read_models(models), extensions, progress, runtime, overloads=True)
    named = dict(zip(_names(inspected), inspected, strict=True))
    entries = {name: _entry(model, runtime) for name, model in named.items()}
    union = tuple(sorted({name for entry in entries.values() for name in entry.all_ops}))
    needs = {
        name: tuple(sorted(judged_operators(model, runtime)))
        for name, model in named.items()
        if not entries[name].error
    }
    return Listing(entries, union, _compare(entries, needs, *found) if found else None, needs)


def _names(models: list[GivenModel]) -> list[str]:
    """Short names, or whole paths where those collide. A path that is given twice is one model."""
    short = {model.path: model.name or Path(model.path).stem or model.path for model in models}
    counts = Counter(short.values())
    clash = {path for path, name in short.items() if counts[name] > 1 or (name in short and name != path)}
    return [model.path if model.path in clash else short[model.path] for model in models]


def _entry(model: GivenModel, target: Target | None) -> Entry:
    content, found = model.content, model.inspection
    if isinstance(content, Entry):
        return content
    if isinstance(content, InputError) or found is None:
        return Entry(error=str(content))
    if found.unknown:
        return Entry(
            error=f"{model.path}: the installed torch lacks {', '.join(found.unknown)}. {LIBRARY_ADVICE}"
        )
    if failure := found.failure or found.as_read.failure:
        return Entry(error=f"{model.path}: {failure}")
    entry = Entry(
        ops=found.ops,
        side_ops=tuple(sorted(found.all_ops.difference(found.ops))),
        state_hooks=tuple(code.name for code in found.side_code if code.kind == "state_hook"),
        native_calls="prim::CallMethod" in found.all_ops.difference(found.unresolved),
        pytorch_version=releases.installed_version(),
        model=_description(content, found),
        overloads=found.overloads,
        read_ops={str(reading_of(target)): tuple(sorted(found.judged_ops))} if target and found.read else {},
    )
    if isinstance(content, HubModel):
        return structs.replace(
            entry, model_id=content.model_id, quantized=content.quantized, auto_class=content.auto_class
        )
    return structs.replace(entry, model_id=Path(model.path).name)


def _description(content: Archive | HubModel, found: Inspection) -> Description | None:
    """A golden file is committed, so it has no path of the machine that traced the model."""
    described = found.described
    if isinstance(content, Archive):
        with Origins(content) as origins:
            described = describe(origins, found)
    return described and structs.replace(
        described,
        fixed_devices=tuple(map(_without_lines, described.fixed_devices)),
        training=tuple(map(_without_lines, described.training)),
    )


def _without_lines(record: _Placed) -> _Placed:
    places = (Place(place.module, method=place.method) for place in record.places)
    return structs.replace(record, places=tuple(dict.fromkeys(places)))


def _compare(
    entries: dict[str, Entry], needs: dict[str, tuple[str, ...]], name: str, target: Target
) -> Comparison:
    allowed = set(target.allowed)
    users: dict[str, list[str]] = defaultdict(list)
    for model, operators in needs.items():
        overloads = [each for each in entries[model].overloads or () if each.partition(".")[0] in operators]
        lacking = refused(operators, allowed - entries[model].unresolved)
        for operator in (*lacking, *refused_overloads(overloads, target)):
            users[operator].append(model)
    missing = {operator: tuple(users[operator]) for operator in sorted(users)}
    forbidden = {operator: target.forbidden[operator] for operator in missing if operator in target.forbidden}
    return Comparison(name, missing, forbidden, tuple(sorted(allowed.difference(*needs.values()))))
