"""`scriptref audit`: search for differences from Python that no table records."""

import argparse
from pathlib import Path

from scriptref import pipeline
from scriptref.catalog import Api, Catalog, resolve
from scriptref.cli import options
from scriptref.cli.terminal import progress_bar, say, warn
from scriptref.config.settings import Config, load_config
from scriptref.config.tables import shipped_tables
from scriptref.errors import InputError
from scriptref.files import write_file
from scriptref.isolation import host
from scriptref.probe import requests
from scriptref.probe.audit.records import AuditRequest, coverage_toml, difference_toml
from scriptref.versions import release_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these APIs or namespaces")
    parser.add_argument("--coverage", type=Path, metavar="FILE", help="write the APIs that ran, as a table")
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config)
    with progress_bar("Asking torch") as progress:
        catalog = pipeline.catalog_for(None, config, progress)
    apis = _chosen(catalog, arguments.names)
    with progress_bar("Running both ways") as progress:
        audit = host.call(requests.audit, AuditRequest(config, apis), progress)
    for row, found in audit.findings:
        say(difference_toml(row, found))
    warn(
        f"Ran {audit.calls:,} calls of {len(audit.ran):,} APIs, out of {len(apis):,} usable ones: "
        f"{audit.recorded} differences are recorded, and {len(audit.findings)} are new."
    )
    if arguments.coverage:
        write_file(arguments.coverage, coverage_toml(audit, release_of(catalog.torch_version)).encode())
    elif overstated := sorted(_listed_as_run(config, catalog) & apis.keys() - set(audit.ran)):
        warn(f"Listed as audited, but didn't run (renew the table with --coverage): {', '.join(overstated)}")
        return 1
    return int(bool(audit.findings))


def _chosen(catalog: Catalog, names: list[str]) -> dict[str, Api]:
    """Modules are left out, since every build runs them."""
    usable = {name: api for name, api in catalog.apis.items() if api.usable and api.kind != "module"}
    chosen = {} if names else usable
    for name in names:
        members = {key: api for key, api in usable.items() if api.namespace == name}
        key = resolve(catalog, name)
        if not members and key not in usable:
            raise InputError(
                f"{name}: is neither a namespace nor a usable function, method or form of syntax"
            )
        chosen |= members or {str(key): usable[str(key)]}
    return chosen


def _listed_as_run(config: Config, catalog: Catalog) -> set[str]:
    tables = (shipped_tables() + config.tables).on(catalog.torch_version)
    return {name for row in tables.audited for name in row.apis}
