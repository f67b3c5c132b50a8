"""Run a topic's examples."""

from scriptref.catalog.records import Topic
from scriptref.config.topic_rows import TopicRow
from scriptref.errors import InputError
from scriptref.probe.observations import Rejected
from scriptref.probe.session import Session
from scriptref.probe.snippets import Snippet


def observe(row: TopicRow, session: Session) -> Topic | None:
    """None if the example doesn't go wrong on this torch."""
    wrong, right = (Snippet.of(row, session.compiler, code).compile() for code in (row.code, row.rewrite))
    if isinstance(right, Rejected):
        raise InputError(f"its rewrite doesn't compile: {right.message}")
    if not isinstance(wrong, Rejected):
        return None
    return Topic(row.title, row.cause, row.fix, wrong.source, wrong.message, right.source)
