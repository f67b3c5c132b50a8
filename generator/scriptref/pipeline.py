"""From a configuration to a catalog: ask torch in a host process, and merge that with the tables.

Both steps are cached, so a change to a target or a template asks torch nothing.
"""

import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from scriptref import cache
from scriptref.catalog import Catalog, dumps, load, loads
from scriptref.config.settings import Config
from scriptref.config.tables import shipped_tables
from scriptref.config.targets import configured_targets, readings_to_measure
from scriptref.config.trap_patterns import trap_patterns
from scriptref.isolation import host
from scriptref.isolation.dependencies import Dependencies
from scriptref.verdicts.notices import Notice

if TYPE_CHECKING:
    from scriptref.probe.observations import Observed

_PROBING_CODE = (
    "probe/**/*",
    "backend/*",
    "diagnosis/**/*",
    "usercode/*",
    "isolation/*",
    "script/*",
    "config/*",
    "config/data/*",
    "config/data/topics/*",
    "config/data/library/*",
    "config/data/rewrites/*",
    "catalog/records/*",
    "*.py",
)
_MERGING_CODE = ("verdicts/*", "catalog/**/*", "config/data/libraries/*", "config/data/targets/facts/*")


class Generated(msgspec.Struct, frozen=True):
    """`data` is supported-ops.json. It holds for as long as what was `read` is unchanged."""

    data: bytes
    notices: tuple[Notice, ...] = ()
    read: Dependencies = msgspec.field(default_factory=Dependencies)


def generate(
    config: Config, progress: host.Progress = host.no_progress, meanwhile: Callable[[], object] | None = None
) -> Generated:
    """The catalog of the installed torch. An unchanged installation and configuration cost no torch import.

    `meanwhile` is called only if torch has to be asked, while that starts.
    """
    targets, probing = configured_targets(config), _probing_key(config)
    own_targets = list(config.settings.targets)
    entry = cache.entry("catalogs", cache.key(probing, targets, own_targets, code=_MERGING_CODE))
    if data := entry.read():
        kept: Generated = pickle.loads(data)
        if kept.read.unchanged():
            return kept

    def while_torch_starts() -> None:
        from scriptref.verdicts.merge import prepare

        prepare()
        if meanwhile:
            meanwhile()

    # A library is held to what is known of torch itself: its traps, and the causes of its errors.
    stock = _stock(config, progress) if config.settings.python_namespaces and config.runs_libraries else None
    observed = _observations(
        config, stock, cache.entry("observations", probing), progress, while_torch_starts
    )
    from scriptref.verdicts.merge import merge

    catalog, notices = merge(observed, targets, own_targets, stock)
    generated = Generated(dumps(catalog), notices, observed.read)
    if observed.is_settled:
        entry.write(pickle.dumps(generated))
    return generated


def _probing_key(config: Config) -> str:
    settings = config.settings
    search_path = [*(str(config.resolve(folder)) for folder in settings.python_path), *sys.path]
    modules = ["torch", "numpy", "einops", *settings.modules]
    modules += (name for row in config.tables.topics for name in row.needs)
    libraries = [str(config.resolve(library)) for library in settings.libraries]
    probed = msgspec.structs.replace(settings, title="", templates=(), targets={}, builtin_targets=None)
    installed = cache.installation(modules, search_path)
    examples = [(str(each), cache.stamp(each)) for each in config.example_files()]
    # What a user's code finds under a module's name or a relative path depends on where it looks.
    places = [str(Path(each).absolute()) for each in (".", *search_path)] if config.has_users_code else []
    return cache.key(
        probed,
        readings_to_measure(config),
        config.tables,
        libraries,
        installed,
        places,
        examples,
        config.runs_libraries,
        code=_PROBING_CODE,
    )


def _observations(
    config: Config,
    stock: Catalog | None,
    entry: cache.CacheEntry,
    progress: host.Progress,
    meanwhile: Callable[[], object],
) -> "Observed":
    from scriptref.probe import requests

    with entry.locked():
        if data := entry.read():
            read, pickled = pickle.loads(data)
            if read.unchanged():
                kept: Observed = pickle.loads(pickled)
                return msgspec.structs.replace(kept, read=read)
        traps = trap_patterns(shipped_tables(), stock) if stock else ()
        pickled = host.call(requests.observe, (config, traps), progress, meanwhile)
        observed: Observed = pickle.loads(pickled)
        observed.read.take_variables_from_here()
        if observed.is_settled:
            entry.write(pickle.dumps((observed.read, pickled)))
        return observed


def catalog_for(path: Path | None, config: Config, progress: host.Progress = host.no_progress) -> Catalog:
    """The catalog in `path`, or else that of the installed torch."""
    return load(path) if path else loads(generate(config, progress).data)


def knowledge_for(path: Path | None, config: Config, progress: host.Progress = host.no_progress) -> Catalog:
    """For one model or one error: torch's catalog, with what can be known quickly of a library."""
    if path or not config.settings.python_namespaces:
        return catalog_for(path, config, progress)
    own = catalog_for(None, msgspec.structs.replace(config, runs_libraries=False), progress)
    if config.settings.stdlib:
        return own
    stock = _stock(config, progress)
    return msgspec.structs.replace(
        own, apis=stock.apis | own.apis, topics=stock.topics | own.topics, rules=(*stock.rules, *own.rules)
    )


def _stock(config: Config, progress: host.Progress) -> Catalog:
    return catalog_for(None, Config(config.path), progress)
