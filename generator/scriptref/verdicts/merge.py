"""Merge observations and tables into a catalog."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from msgspec import structs

from scriptref.catalog.history.ranges import load_history
from scriptref.catalog.history.timeline import measured_releases, with_releases
from scriptref.catalog.records import FORMAT_VERSION, Api, Catalog, Difference, Operator
from scriptref.config.targets import TargetTable, with_missing
from scriptref.probe.observations import Observation, Observed
from scriptref.verdicts import rules, statuses, table_checks, workarounds
from scriptref.verdicts.alternatives import with_alternatives
from scriptref.verdicts.doc_links import eager_docs
from scriptref.verdicts.faults import with_faults
from scriptref.verdicts.load_limits import with_load_limits
from scriptref.verdicts.notices import Notice
from scriptref.verdicts.topics import with_topics
from scriptref.versions import release_of


def prepare() -> None:
    """Do the part of a merge that needs no observations, for a caller that has time to spare."""
    measured_releases(load_history())


def merge(
    observed: Observed,
    targets: Mapping[str, TargetTable],
    own_targets: Iterable[str] = (),
    stock: Catalog | None = None,
) -> tuple[Catalog, tuple[Notice, ...]]:
    """`own_targets` are the names of the user's, among `targets`. `stock` names a library's faults."""
    apis = _apis(observed)
    operators = _operators(observed, apis)
    history = load_history()
    known = operators.keys() | history.operators.keys()
    catalog = Catalog(
        format_version=FORMAT_VERSION,
        torch_version=observed.torch_version,
        probe_prelude=observed.prelude,
        apis=apis,
        operators=operators,
        targets={name: with_missing(table.spell_out(known), operators) for name, table in targets.items()},
        rules=rules.distinct(observed),
        entry_points=observed.build.entry_points,
        storages=observed.build.storages,
        libraries=observed.libraries,
    )
    catalog = with_alternatives(with_topics(catalog, observed), observed)
    catalog = with_faults(catalog, observed, stock) if stock else catalog
    measured = release_of(observed.torch_version) in history.releases
    notices = table_checks.notices(observed, catalog, measured, own_targets)
    return with_load_limits(with_releases(catalog, history), history), notices


def _apis(observed: Observed) -> dict[str, Api]:
    recorded: dict[str, list[Difference]] = defaultdict(list)
    for row, difference in observed.differences:
        for name in (row.api, *row.also):
            recorded[name] += [difference] if difference else []
    audited = {name for row in observed.tables.audited for name in row.apis}
    apis = {}
    for name, place in sorted(observed.names.items()):
        seen = observed.apis[name]
        api = statuses.verdict(place, seen, recorded[name], name in audited)
        apis[name] = structs.replace(
            api,
            constructor=place.constructor,
            eager_docs=eager_docs(name),
            aliases=place.aliases,
            calls=seen.calls,
            variations=seen.variations,
            unrun=_why_unrun(name, api, seen, observed),
        )
    # A user's rows come after ours, and replace them.
    for name, module in {row.name: row for row in observed.tables.unsupported_modules}.items():
        if name in apis and apis[name].status == "unsupported":
            apis[name] = statuses.explained(apis[name], module)
    offered: dict[str, list[workarounds.Cure]] = defaultdict(list)
    for advice, (rewrite, _) in observed.rewrites:
        offered[advice.api].append(workarounds.Cure(rewrite, advice.cures, advice.is_users))
    for row, _ in observed.differences:
        for name in row.also:
            offered[name] += [each for each in offered[row.api] if each not in offered[name]]
    for name in offered.keys() & apis.keys():
        apis[name] = workarounds.attached(apis[name], observed.apis[name].shortfalls, offered[name])
    return rules.with_rules(apis, observed)


def _why_unrun(name: str, api: Api, seen: Observation, observed: Observed) -> str | None:
    """Of a library's API that was run, it may still name a form that wasn't."""
    if not api.is_only_compiled:
        return (seen.unrun or None) if seen.ran else None
    rows = (
        row for row in reversed(observed.tables.unrun) if any(fnmatchcase(name, each) for each in row.apis)
    )
    if why := seen.unrun or next((row.reason for row in rows), ""):
        return why
    if any(row.apis for row in observed.tables.audited):
        return "The audit has no call of it that works in Python."
    return "A build only compiles it, and the audit has no record of this release of torch."


def _operators(observed: Observed, apis: Mapping[str, Api]) -> dict[str, Operator]:
    producers: dict[str, set[str]] = defaultdict(set)
    for name, api in apis.items():
        for signature in api.signatures:
            for operator in (*signature.ops, *(signature.traced_ops or ())):
                producers[operator].add(name)
    nodes = {row.name: row.description for row in observed.tables.nodes}
    return {
        name: Operator(
            overloads=observed.build.overloads.get(name, ()),
            apis=tuple(sorted(producers[name])),
            structural=name in nodes or name not in observed.build.overloads,
            description=nodes.get(name),
        )
        for name in sorted(observed.build.overloads.keys() | nodes.keys() | producers.keys())
    }
