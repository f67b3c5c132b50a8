"""From a configuration to a catalog: ask torch in a host process, merge with the tables, and cache it."""

import sys
from collections.abc import Callable
from pathlib import Path

import msgspec

from scriptref import cache, host
from scriptref.catalog import Catalog, dumps, load, loads
from scriptref.tables.config import Config
from scriptref.tables.findings import Finding
from scriptref.tables.targets import TargetTable, configured_targets


class Generated(msgspec.Struct, frozen=True):
    """`data` is supported-ops.json. It holds for as long as the files in `sources` keep their stamps."""

    data: bytes
    findings: tuple[Finding, ...]
    sources: dict[str, str]


def generate(
    config: Config, progress: host.Progress = host.no_progress, meanwhile: Callable[[], object] | None = None
) -> Generated:
    """The catalog of the installed torch. An unchanged installation and configuration cost no torch import.

    `meanwhile` is called only if torch has to be asked, while that starts.
    """
    targets = configured_targets(config)
    settings = config.settings
    search_path = [*(str(config.resolve(folder)) for folder in settings.python_path), *sys.path]
    modules = ["torch", "numpy", *settings.imports, *settings.namespaces]
    libraries = [str(config.resolve(library)) for library in settings.libraries]
    probed = msgspec.structs.replace(settings, title="", templates=())
    key = cache.key(probed, config.tables, targets, libraries, cache.installation(modules, search_path))
    entry = cache.entry("catalogs", key)
    if kept := _kept(entry):
        return kept
    with entry.locked():
        return _kept(entry) or _generate(config, targets, entry, progress, meanwhile)


def _kept(entry: cache.Entry) -> Generated | None:
    if not (data := entry.read()):
        return None
    kept = msgspec.msgpack.decode(data, type=Generated)
    return kept if all(cache.stamp(Path(name)) == stamp for name, stamp in kept.sources.items()) else None


def _generate(
    config: Config,
    targets: dict[str, TargetTable],
    entry: cache.Entry,
    progress: host.Progress,
    meanwhile: Callable[[], object] | None,
) -> Generated:
    from scriptref.tables.merge import merge, prepare

    def while_torch_starts() -> None:
        prepare()
        if meanwhile:
            meanwhile()

    observed = host.call("scriptref.introspect.survey:survey", config, progress, while_torch_starts)
    catalog, findings = merge(observed, targets)
    generated = Generated(dumps(catalog), findings, observed.sources)
    # A probe that ran out of time may finish on a quieter machine.
    if not observed.timed_out:
        entry.write(msgspec.msgpack.encode(generated))
    return generated


def catalog_for(path: Path | None, config: Config, progress: host.Progress = host.no_progress) -> Catalog:
    """The catalog in `path`, or else that of the installed torch."""
    return load(path) if path else loads(generate(config, progress).data)
