"""Check the tables against what was seen."""

from collections.abc import Iterable, Iterator, Mapping

from scriptref.catalog.errors.recognition import match
from scriptref.catalog.lookup import near_matches
from scriptref.catalog.records import Api, Catalog
from scriptref.config.rows import Row
from scriptref.probe.observations import Observed
from scriptref.script.pasted import pasted_errors
from scriptref.verdicts.notices import Notice

_MISHAPS = {
    "probe": "is unknown, because its probe was tried twice and didn't finish",
    "trace": "has no traced operators, because tracing it didn't finish",
    "row": "is left out, because it was tried twice and didn't finish",
    "example": "has an example that didn't finish, so its calls are left out",
}


def notices(
    observed: Observed, catalog: Catalog, measured: bool, own_targets: Iterable[str]
) -> tuple[Notice, ...]:
    """A stale row fails a build only on a `measured` release, since a newer torch may just have changed."""
    return (
        *(Notice(message, fails=True) for message in _failed_controls(observed, catalog.apis)),
        *(Notice(message, fails=measured) for message in _stale_rows(observed, catalog.apis)),
        *(Notice(message, fails=False) for message in _notes(observed, catalog, own_targets)),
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
    yield from _unexplained(observed, apis)
    yield from _stale_topics(observed, apis)
    for each, why in observed.broken:
        if each.is_users or each.subject is None or each.subject in apis:
            yield f"{each.origin}: can't be used: {why}"
    workarounds = [row for row in tables.rewrites if row.api]
    for each in (*tables.forms, *tables.differences, *workarounds, *tables.modules):
        yield from _unknown_apis(each, [str(each.subject)], apis)
    for difference in tables.differences:
        yield from _unknown_apis(difference, difference.also, apis)
    for rule in tables.rules:
        yield from _unknown_apis(rule, rule.apis, apis)


def _stale_topics(observed: Observed, apis: Mapping[str, Api]) -> Iterator[str]:
    """What running a row can't show. A row whose example or rewrite failed is reported as broken."""
    seen: dict[str, str] = {}
    for row, topic in observed.topics:
        errors = pasted_errors(topic.error) if topic and topic.patterns else []
        if topic and errors and not any(match(each, error) for each in topic.patterns for error in errors):
            yield f"{row.origin}: none of its patterns matches its example's error: {topic.outcome}"
        if row.name in apis:
            yield f"{row.origin}: {row.name} is the name of an API"
        if row.is_users:
            if seen.setdefault(row.name, row.origin) != row.origin:
                yield f"{row.origin}: {row.name} is also the name of the topic in {seen[row.name]}"
            yield from _unknown_apis(row, row.apis, apis)
    for reason in observed.tables.reasons:
        yield from _unknown_apis(reason, [each for each in reason.apis if "*" not in each], apis)


def _unexplained(observed: Observed, apis: Mapping[str, Api]) -> Iterator[str]:
    """torch's failing modules that have no row. A library's have their faults in place of one."""
    listed = {row.name for row in observed.tables.unsupported_modules}
    for name, api in apis.items():
        failing = api.kind == "module" and api.status == "unsupported"
        if failing and name not in listed and name.startswith("torch."):
            yield f"{name} fails, and has no row in unsupported_modules: {api.message}"


def _notes(observed: Observed, catalog: Catalog, own_targets: Iterable[str]) -> Iterator[str]:
    for mishap in observed.mishaps:
        yield f"{mishap.subject}: {_MISHAPS[mishap.job]}: {mishap.lost.message}"
    yield from observed.notes
    for row, difference in observed.differences:
        if row.is_users and not (difference or row.intended):
            yield f"{row.origin}: shows no difference on this torch, and is left out"
    # In a user's list, a name that torch lacks may be a slip. In a shipped one, nobody can act on it.
    for name in own_targets:
        target = catalog.targets[name]
        if missing := ", ".join(f"{operator}{_hint(near)}" for operator, near in target.missing.items()):
            yield f"target {name}: this torch has no {missing}"


def _unknown_apis(row: Row, names: Iterable[str], apis: Mapping[str, Api]) -> list[str]:
    """Our own rows may name APIs that only some releases have. In a user's, that is more likely a slip."""
    return [_no_such_api(row, name, apis) for name in names if row.is_users and name not in apis]


def _no_such_api(row: Row, name: str, apis: Mapping[str, Api]) -> str:
    return f"{row.origin}: there is no API named {name}{_hint(near_matches(name, apis))}"


def _hint(near: tuple[str, ...]) -> str:
    return f" (near: {', '.join(near)})" if near else ""
