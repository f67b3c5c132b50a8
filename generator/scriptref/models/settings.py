"""What `check` and `ops` are told besides the models: a target, a catalog, and custom operators."""

import os
from collections.abc import Iterable
from pathlib import Path

from scriptref.catalog import Catalog, Target, load
from scriptref.config.settings import Config, Settings
from scriptref.config.targets import (
    TargetTable,
    builtin_target,
    builtin_targets,
    configured_targets,
    load_target,
)
from scriptref.errors import InputError
from scriptref.models import releases
from scriptref.models.given import StrPath
from scriptref.models.inspection import Extensions


def open_catalog(catalog: Catalog | StrPath | None) -> Catalog | None:
    return catalog if catalog is None or isinstance(catalog, Catalog) else load(catalog)


def find_target(
    target: Target | StrPath, catalog: Catalog | None, config: Config | None
) -> tuple[str, Target]:
    """A target's name and its contents. A known name comes before a file of that name."""
    if isinstance(target, Target):
        return target.title or "the target", target
    name = os.fspath(target)
    if catalog and name in catalog.targets:
        return name, catalog.targets[name]
    table = target_as_written(name, catalog, config)
    return name, table.spell_out(
        catalog.operators if catalog and catalog.whole_registry else releases.operators()
    )


def target_as_written(name: str, catalog: Catalog | None, config: Config | None) -> TargetTable:
    """The keys of a named target or of a file. A catalog has them only as they were spelled out."""
    if catalog:
        if name in catalog.targets:
            return TargetTable.of(catalog.targets[name])
        known = list(catalog.targets)
    else:
        own = configured_targets(config) if config and config.settings.targets else {}
        if table := own.get(name) or builtin_target(name):
            return table
        known = sorted({*own, *builtin_targets()})
    if not os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        where = "the catalog's targets" if catalog else "the targets"
        raise InputError(f"{name}: is neither a file nor one of {where}: {', '.join(known) or 'it has none'}")
    return load_target(Path(name))


def extensions_from(
    libraries: Iterable[StrPath], imports: Iterable[str], config: Config | None
) -> Extensions:
    """What to load before compiling. Modules are found in the current folder too, as with `python -m`."""
    paths, modules = [Path(library).absolute() for library in libraries], list(imports)
    folders = [Path.cwd()] if modules else []
    if config:
        paths += map(config.resolve, config.settings.libraries)
        folders += map(config.resolve, config.settings.python_path)
        modules += config.settings.modules
    seconds = (config.settings if config else Settings()).import_timeout
    return Extensions(tuple(map(str, paths)), tuple(modules), tuple(map(str, folders)), seconds)
