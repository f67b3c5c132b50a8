"""Check the tables against what was seen."""

from collections.abc import Iterator, Mapping

from scriptref.catalog.lookup import near_matches
from scriptref.catalog.records import Api, Catalog
from scriptref.config.rows import Row
from scriptref.probe.observations import Observed
from scriptref.verdicts.notices import Notice
from scriptref.verdicts.topics import stale_topics

_MISHAPS = {
    "probe": "is unknown, because its probe was tried twice and didn't finish",
    "trace": "has no traced operators, because tracing it didn't finish",
    "row": "is left out, because it was tried twice and didn't finish",
}


def notices(observed: Observed, catalog: Catalog, measured: bool) -> tuple[Notice, ...]:
    """A stale row fails a build only on a `measured` release, since a newer torch may just have changed."""
    return (
        *(Notice(message, fails=True) for message in _failed_controls(observed, catalog.apis)),
        *(Notice(message, fails=measured) for message in _stale_rows(observed, catalog.apis)),
        *(Notice(message, fails=False) for message in _notes(observed, catalog)),
    )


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
    # Our own rows may be about names that only some releases have; a user's is more likely a slip.
    for each, why in observed.broken:
        if each.is_users or each.subject is None or each.subject in apis:
            yield f"{each.origin}: can't be used: {why}"
    for each in (*tables.forms, *tables.differences, *tables.workarounds, *tables.modules):
        if each.is_users and each.subject not in apis:
            yield _no_such_api(each, str(each.subject), apis)
    others = [
        *((each, each.also) for each in tables.differences),
        *((each, each.apis) for each in tables.rules),
    ]
    for each, names in others:
        yield from (_no_such_api(each, name, apis) for name in names if each.is_users and name not in apis)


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
        if row.is_users and not (difference or row.intended):
            yield f"{row.origin}: shows no difference on this torch, and is left out"
    for name, target in catalog.targets.items():
        if missing := ", ".join(f"{operator}{_hint(near)}" for operator, near in target.missing.items()):
            yield f"target {name}: this torch has no {missing}"


def _no_such_api(row: Row, name: str, apis: Mapping[str, Api]) -> str:
    return f"{row.origin}: there is no API named {name}{_hint(near_matches(name, apis))}"


def _hint(near: tuple[str, ...]) -> str:
    return f" (near: {', '.join(near)})" if near else ""
