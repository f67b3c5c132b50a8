"""Merge observations and tables into a catalog, and check the tables against what was seen."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec import structs

from scriptref.catalog.history import load_history
from scriptref.catalog.lookup import near_matches
from scriptref.catalog.records import FORMAT_VERSION, Api, Catalog, Difference, Operator
from scriptref.catalog.timeline import measured_releases, with_releases
from scriptref.config.reading import DATA
from scriptref.config.rows import Row
from scriptref.config.targets import TargetTable, with_missing
from scriptref.probe.observations import Observed
from scriptref.verdicts import rules, statuses, workarounds
from scriptref.verdicts.alternatives import with_alternatives
from scriptref.verdicts.doc_links import eager_docs
from scriptref.verdicts.load_limits import with_load_limits
from scriptref.verdicts.notices import Notice
from scriptref.verdicts.topics import stale_topics, with_topics
from scriptref.versions import release_of

_MISHAPS = {
    "probe": "is unknown, because its probe was tried twice and didn't finish",
    "trace": "has no traced operators, because tracing it didn't finish",
    "row": "is left out, because it was tried twice and didn't finish",
}


def prepare() -> None:
    """Do the part of a merge that needs no observations, for a caller that has time to spare."""
    measured_releases(load_history())


def merge(observed: Observed, targets: Mapping[str, TargetTable]) -> tuple[Catalog, tuple[Notice, ...]]:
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
    )
    catalog = with_alternatives(with_topics(catalog, observed), observed)
    measured = release_of(observed.torch_version) in history.releases
    notices = [
        *(Notice(message, fails=True) for message in _failed_controls(observed, apis)),
        *(Notice(message, fails=measured) for message in _stale_rows(observed, apis)),
        *(Notice(message, fails=False) for message in _notes(observed, catalog)),
    ]
    return with_load_limits(with_releases(catalog, history), history), tuple(notices)


def _apis(observed: Observed) -> dict[str, Api]:
    recorded: dict[str, list[Difference]] = defaultdict(list)
    for row, difference in observed.differences:
        for name in (row.api, *row.also):
            recorded[name] += [difference] if difference else []
    audited = {name for row in observed.tables.audited for name in row.apis}
    apis = {}
    for name, place in sorted(observed.names.items()):
        api = statuses.verdict(place, observed.apis[name], recorded[name], name in audited)
        apis[name] = structs.replace(
            api,
            constructor=place.constructor,
            eager_docs=eager_docs(name),
        )
    # A user's rows come after ours, and replace them.
    for name, module in {row.name: row for row in observed.tables.unsupported_modules}.items():
        if name in apis and apis[name].status == "unsupported":
            apis[name] = statuses.explained(apis[name], module)
    offered: dict[str, list[workarounds.Cure]] = defaultdict(list)
    for advice, rewrite in observed.workarounds:
        offered[advice.api].append(workarounds.Cure(rewrite, advice.cures, _is_users(advice)))
    for row, _ in observed.differences:
        for name in row.also:
            offered[name] += [each for each in offered[row.api] if each not in offered[name]]
    for name in offered.keys() & apis.keys():
        apis[name] = workarounds.attached(apis[name], observed.apis[name].shortfalls, offered[name])
    return rules.with_rules(apis, observed)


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


def _failed_controls(observed: Observed, apis: Mapping[str, Api]) -> Iterator[str]:
    for row in observed.tables.controls:
        if row.name in apis and apis[row.name].usable != row.usable:
            yield f"the control {row.name} came out {apis[row.name].status}, so no verdict can be trusted"


def _stale_rows(observed: Observed, apis: Mapping[str, Api]) -> Iterator[str]:
    tables = observed.tables
    for row in tables.unsupported_modules:
        if row.name not in apis:
            yield _no_such_api(row, row.name, apis)
        elif apis[row.name].usable:
            yield f"{row.origin}: {row.name} is listed as unsupported, but it is {apis[row.name].status}"
    yield from _unexplained(observed, apis, torchs=True)
    yield from stale_topics(observed)
    for each, why in observed.broken:
        if _is_users(each) or each.subject is None or each.subject in apis:
            yield f"{each.origin}: can't be used: {why}"
    for each in (*tables.forms, *tables.differences, *tables.workarounds, *tables.modules):
        if _is_users(each) and each.subject not in apis:
            yield _no_such_api(each, str(each.subject), apis)
    others = [
        *((each, each.also) for each in tables.differences),
        *((each, each.apis) for each in tables.rules),
    ]
    for each, names in others:
        yield from (_no_such_api(each, name, apis) for name in names if _is_users(each) and name not in apis)


def _unexplained(observed: Observed, apis: Mapping[str, Api], torchs: bool) -> Iterator[str]:
    """The failing modules with no row, among torch's or among the user's own, who needn't keep a table."""
    listed = {row.name for row in observed.tables.unsupported_modules}
    for name, api in apis.items():
        failing = api.kind == "module" and api.status == "unsupported"
        if failing and name not in listed and name.startswith("torch.") == torchs:
            yield f"{name} fails, and has no row in unsupported_modules: {api.message}"


def _notes(observed: Observed, catalog: Catalog) -> Iterator[str]:
    for mishap in observed.mishaps:
        yield f"{mishap.subject}: {_MISHAPS[mishap.job]}: {mishap.lost.message}"
    yield from _unexplained(observed, catalog.apis, torchs=False)
    for row, difference in observed.differences:
        if _is_users(row) and not (difference or row.intended):
            yield f"{row.origin}: shows no difference on this torch, and is left out"
    for name, target in catalog.targets.items():
        if missing := ", ".join(f"{operator}{_hint(near)}" for operator, near in target.missing.items()):
            yield f"target {name}: this torch has no {missing}"


def _is_users(row: Row) -> bool:
    """Our own rows may be about names that only some releases have; a user's is more likely a slip."""
    return not row.origin.startswith(str(DATA))


def _no_such_api(row: Row, name: str, apis: Mapping[str, Api]) -> str:
    return f"{row.origin}: there is no API named {name}{_hint(near_matches(name, apis))}"


def _hint(near: tuple[str, ...]) -> str:
    return f" (near: {', '.join(near)})" if near else ""
