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
from scriptref.probe.module_audit.records import form_toml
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
    modules = {name: apis.pop(name) for name, api in list(apis.items()) if api.kind == "module"}
    if arguments.coverage and not apis:
        raise InputError("--coverage lists functions and methods, and none is among the APIs to audit")
    if not apis and not modules:
        raise InputError("there is no usable API to audit")
    found = [
        _audit_calls(
            AuditRequest(config, apis, every_rewrite=not arguments.names), catalog, arguments.coverage
        )
        if apis
        else False,
        _audit_modules(AuditRequest(config, modules), bool(apis)) if modules else False,
    ]
    return int(any(found))


def _audit_modules(request: AuditRequest, has_calls: bool) -> bool:
    """Whether it found anything, or tried nothing where there were no calls to audit either."""
    with progress_bar("Varying modules") as progress:
        audit = host.call(requests.audit_modules, request, progress)
    for row in audit.rows:
        say(form_toml(row))
    for each in audit.lost:
        warn(f"Didn't finish: {each}")
    warn(f"Tried {audit.variants:,} forms of {audit.modules:,} modules: {len(audit.rows)} are new.")
    return bool(audit.rows or audit.lost) or not (audit.variants or has_calls)


def _audit_calls(request: AuditRequest, catalog: Catalog, coverage: Path | None) -> bool:
    """Whether it found anything."""
    config, apis = request.config, request.apis
    with progress_bar("Running both ways") as progress:
        audit = host.call(requests.audit, request, progress)
    for row, found in audit.findings:
        say(difference_toml(row, found))
    for each in audit.lost:
        warn(f"Didn't finish: {each}")
    warn(
        f"Ran {audit.calls:,} calls of {len(audit.ran):,} APIs, out of {len(apis):,} usable ones: "
        f"{audit.recorded} differences are recorded, and {len(audit.findings)} are new."
    )
    if not audit.ran:
        warn("Nothing was compared, since no call was found that works. `scriptref show NAME` says why.")
        return True
    if coverage:
        write_file(coverage, coverage_toml(audit, release_of(catalog.torch_version)).encode())
    elif overstated := sorted(_listed_as_run(config, catalog) & apis.keys() - set(audit.ran)):
        warn(f"Listed as audited, but didn't run (renew the table with --coverage): {', '.join(overstated)}")
        return True
    return bool(audit.findings or audit.lost)


def _chosen(catalog: Catalog, names: list[str]) -> dict[str, Api]:
    usable = {name: api for name, api in catalog.apis.items() if api.usable}
    chosen = {} if names else usable
    for name in names:
        members = {key: api for key, api in usable.items() if _is_in(name, key, api)}
        key = resolve(catalog, name)
        if not members and key not in usable:
            raise InputError(f"{name}: is neither a namespace nor a usable API")
        chosen |= members or {str(key): usable[str(key)]}
    return chosen


def _is_in(namespace: str, name: str, api: Api) -> bool:
    """A library's API is also in the modules where it has another name."""
    return (
        namespace in (api.namespace, *(each.rpartition(".")[0] for each in api.aliases)) and name != namespace
    )


def _listed_as_run(config: Config, catalog: Catalog) -> set[str]:
    tables = (shipped_tables() + config.tables).on(catalog.torch_version)
    return {name for row in tables.audited for name in row.apis}
