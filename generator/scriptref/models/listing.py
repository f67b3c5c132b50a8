"""The operators of models, and how they compare with a target."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct, structs

from scriptref.catalog import Catalog, Target
from scriptref.catalog.fit import refused
from scriptref.config.settings import Config
from scriptref.errors import InputError
from scriptref.isolation import host
from scriptref.models.given import GivenModel, StrPath, inspect, read_models
from scriptref.models.golden import Entry, HubModel
from scriptref.models.judging import LIBRARY_ADVICE
from scriptref.models.settings import extensions_from, find_target, open_catalog


class Comparison(Struct, frozen=True):
    """`missing` maps what the models use and the target doesn't allow to those models.

    `forbidden` has the target's reasons for the missing operators that it forbids.
    """

    name: str
    missing: dict[str, tuple[str, ...]]
    forbidden: dict[str, str]
    unused: tuple[str, ...]


class Listing(Struct, frozen=True):
    """Models by name, the union of their operators, and the comparison with a target if one was given."""

    models: dict[str, Entry]
    union: tuple[str, ...]
    target: Comparison | None = None

    @property
    def allowable(self) -> tuple[str, ...]:
        """The union, less the unresolved calls, which no allowlist should have."""
        unresolved = {name for entry in self.models.values() for name in entry.unresolved}
        return tuple(name for name in self.union if name not in unresolved)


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
    inspected = inspect(read_models(models), extensions_from(libraries, imports, config), progress)
    entries = dict(zip(_names(inspected), map(_entry, inspected), strict=True))
    union = tuple(sorted({name for entry in entries.values() for name in entry.all_ops}))
    return Listing(entries, union, _compare(entries, union, *found) if found else None)


def _names(models: list[GivenModel]) -> list[str]:
    """Short names, or whole paths where those collide. A path that is given twice is one model."""
    short = {model.path: model.name or Path(model.path).stem or model.path for model in models}
    counts = Counter(short.values())
    clash = {path for path, name in short.items() if counts[name] > 1 or (name in short and name != path)}
    return [model.path if model.path in clash else short[model.path] for model in models]


def _entry(model: GivenModel) -> Entry:
    content, found = model.content, model.inspection
    if isinstance(content, Entry):
        return content
    if isinstance(content, InputError) or found is None:
        return Entry(error=str(content))
    if found.unknown:
        return Entry(
            error=f"{model.path}: the installed torch lacks {', '.join(found.unknown)}. {LIBRARY_ADVICE}"
        )
    if found.failure:
        return Entry(error=f"{model.path}: {found.failure}")
    entry = Entry(
        ops=found.ops,
        side_ops=tuple(sorted(found.all_ops.difference(found.ops))),
        state_hooks=tuple(code.name for code in found.side_code if code.kind == "state_hook"),
        native_calls="prim::CallMethod" in found.all_ops.difference(found.unresolved),
    )
    if isinstance(content, HubModel):
        return structs.replace(
            entry, model_id=content.model_id, quantized=content.quantized, auto_class=content.auto_class
        )
    return structs.replace(entry, model_id=Path(model.path).name)


def _compare(entries: dict[str, Entry], union: tuple[str, ...], name: str, target: Target) -> Comparison:
    allowed = set(target.allowed)
    used = {model: entry.all_ops for model, entry in entries.items()}
    missing = {
        operator: tuple(model for model, operators in used.items() if operator in operators)
        for operator in refused(union, allowed)
    }
    forbidden = {operator: target.forbidden[operator] for operator in missing if operator in target.forbidden}
    return Comparison(name, missing, forbidden, tuple(sorted(allowed.difference(union))))
