"""Judge models against a target, a release, or the installed torch."""

from collections.abc import Iterable

from scriptref import host
from scriptref.catalog import Catalog, Target
from scriptref.errors import InputError
from scriptref.tables.config import Config
from scriptref.validate import releases
from scriptref.validate.archive import Archive
from scriptref.validate.golden import Entry, Reference
from scriptref.validate.judging import Criteria, judge_archive, judge_entry
from scriptref.validate.models import Model, StrPath, inspect, read_models
from scriptref.validate.records import Report, Verdict
from scriptref.validate.settings import extensions_from, find_target, open_catalog


def check(
    models: Iterable[StrPath],
    *,
    target: Target | StrPath | None = None,
    torch: str | None = None,
    catalog: Catalog | StrPath | None = None,
    libraries: Iterable[StrPath] = (),
    imports: Iterable[str] = (),
    config: Config | None = None,
    progress: host.Progress = host.no_progress,
) -> Report:
    """Judge saved models, and the entries of golden files, as `scriptref check` does.

    A model that can't be read gets a verdict with an `error`. Any other bad argument raises `InputError`.
    """
    opened = open_catalog(catalog)
    name, found = (None, None) if target is None else find_target(target, opened, config)
    criteria = Criteria(found, name, None if torch is None else releases.require_measured(torch), opened)
    given = _without_references(read_models(models))
    allowed = frozenset(found.allowed) if found else None
    inspected = inspect(given, extensions_from(libraries, imports, config), progress, allowed, advise=True)
    return Report(tuple(_judge(model, criteria) for model in inspected), name, criteria.release)


def _without_references(models: list[Model]) -> list[Model]:
    """Checking downloads nothing, so each reference-models file becomes one error."""
    kept, refused = [], set()
    for model in models:
        if not isinstance(model.content, Reference):
            kept.append(model)
        elif (file := model.path.removesuffix(f"#{model.name}")) not in refused:
            refused.add(file)
            cause = (
                'has no "models", so it is no golden file; make one of it with scriptref ops --format json'
            )
            kept.append(Model(file, InputError(f"{file}: {cause}")))
    return kept


def _judge(model: Model, criteria: Criteria) -> Verdict:
    if isinstance(model.content, Archive) and model.inspection:
        return judge_archive(model.path, model.content, model.inspection, criteria)
    if isinstance(model.content, Entry):
        return judge_entry(model.path, model.content, criteria)
    return Verdict(model.path, False, error=str(model.content))
