"""The catalog's entry for a fault in a user's code, with its cause and its fix."""

from typing import NamedTuple

from scriptref.catalog.errors.explaining import explain
from scriptref.catalog.records import Catalog
from scriptref.script.errors import CompilerError


class NamedCause(NamedTuple):
    entry: str
    cause: str
    fix: str


def cause_of(entry: str | None, error: CompilerError | None, catalog: Catalog) -> NamedCause | None:
    """`entry` is the topic or the trap that the live values pointed to, if they did."""
    if entry and (topic := catalog.topics.get(entry)):
        return NamedCause(entry, topic.cause, topic.fix)
    api = catalog.apis.get(entry or "")
    if entry and api and (traps := [each for each in api.differences if each.weight == "trap"]):
        advice = f"`scriptref show {entry}` has examples, and what to write."
        return NamedCause(entry, traps[0].note if len(traps) == 1 else "", advice)
    if entry and api:
        return NamedCause(entry, "", "")
    if error and (matches := explain(error, catalog)):
        return NamedCause(matches[0].entry, matches[0].cause, matches[0].fix)
    return None
