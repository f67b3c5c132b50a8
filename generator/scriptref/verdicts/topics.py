"""Put the topics into a catalog, and give unsupported APIs their plain reasons."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec import structs

from scriptref.catalog.lookup import near_matches
from scriptref.catalog.recognition import match
from scriptref.catalog.records import Api, Catalog, Topic
from scriptref.config.topic_rows import ReasonRow
from scriptref.probe.observations import Observed
from scriptref.script.pasted import pasted_errors


def with_topics(catalog: Catalog, observed: Observed) -> Catalog:
    """A user's rows come after ours, and replace those of the same name."""
    topics = {
        row.name: structs.replace(topic, apis=tuple(name for name in topic.apis if name in catalog.apis))
        for row, topic in observed.topics
        if topic
    }
    explained = {
        name: _explained(name, api, observed.tables.reasons, topics)
        for name, api in catalog.apis.items()
        if api.status == "unsupported"
    }
    return structs.replace(catalog, apis=catalog.apis | explained, topics=topics)


def _explained(name: str, api: Api, rows: Sequence[ReasonRow], topics: Mapping[str, Topic]) -> Api:
    """The API keeps a workaround that it has, and an explanation too unless a row names it outright."""
    fitting = [row for row in rows if re.search(row.message, api.message or "")]
    if name.startswith(("torch.ops.", "torch.classes.")):
        # These are a user's own, and what we say of `torch.*` isn't about them.
        fitting = [row for row in fitting if row.is_users]
    named = [row for row in fitting if name in row.apis]
    matched = [row for row in fitting if any(fnmatchcase(name, each) for each in row.apis if "*" in each)]
    topic = next((topic for topic in topics.values() if name in topic.apis), None)
    if named or (matched and not api.explanation and not (topic and api.kind == "syntax")):
        row = (named or matched)[-1]
        explanation, advice = row.reason, row.advice
    else:
        explanation, advice = api.explanation or (topic.cause if topic else ""), ""
    if not explanation:
        return api
    return structs.replace(
        api,
        explanation=explanation,
        reason=api.reason if explanation == api.explanation else f"{explanation} torch says: {api.message}",
        workaround=api.workaround or (advice if named else "") or (topic and topic.fix) or advice or None,
    )


def stale_topics(observed: Observed) -> Iterator[str]:
    """What running a row can't show. A row whose example or rewrite failed is reported as broken."""
    seen: dict[str, str] = {}
    for row, topic in observed.topics:
        errors = pasted_errors(topic.error) if topic and topic.patterns else []
        if topic and errors and not any(match(each, error) for each in topic.patterns for error in errors):
            yield f"{row.origin}: none of its patterns matches its example's error: {topic.outcome}"
        if row.name in observed.names:
            yield f"{row.origin}: {row.name} is the name of an API"
        # Our own rows may name APIs that only some releases have.
        if row.is_users:
            if seen.setdefault(row.name, row.origin) != row.origin:
                yield f"{row.origin}: {row.name} is also the name of the topic in {seen[row.name]}"
            yield from _unknown_apis(row.origin, row.apis, observed)
    for reason in observed.tables.reasons:
        if reason.is_users:
            yield from _unknown_apis(
                reason.origin, [each for each in reason.apis if "*" not in each], observed
            )


def _unknown_apis(origin: str, names: Sequence[str], observed: Observed) -> Iterator[str]:
    for name in names:
        if name not in observed.names:
            near = ", ".join(near_matches(name, observed.names))
            yield f"{origin}: there is no API named {name}{f' (near: {near})' if near else ''}"
