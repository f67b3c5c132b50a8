"""Put the topics into a catalog."""

from collections.abc import Iterator

from msgspec import structs

from scriptref.catalog.records import Catalog
from scriptref.probe.observations import Observed


def with_topics(catalog: Catalog, observed: Observed) -> Catalog:
    return structs.replace(catalog, topics={row.name: topic for row, topic in observed.topics if topic})


def stale_topics(observed: Observed) -> Iterator[str]:
    return (f"{row.origin}: its example doesn't go wrong" for row, topic in observed.topics if not topic)
