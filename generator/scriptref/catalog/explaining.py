"""From an error to its cause and its fix."""

from msgspec import Struct

from scriptref.catalog.recognition import Clues, recognise
from scriptref.catalog.records import Catalog
from scriptref.script.errors import CompilerError, parse_error


class Match(Struct, frozen=True):
    """`entry` is a key of the catalog's `topics`, `apis` or `operators`."""

    entry: str
    title: str
    cause: str
    fix: str


def explain(error: str | CompilerError, catalog: Catalog) -> tuple[Match, ...]:
    """The causes of an error, the likeliest first. There are none if the catalog doesn't know it."""
    parsed = parse_error(error) if isinstance(error, str) else error
    topics = ((name, catalog.topics[name]) for name in recognise(parsed, Clues.of(catalog)))
    return tuple(Match(name, topic.title, topic.cause, topic.fix) for name, topic in topics)
