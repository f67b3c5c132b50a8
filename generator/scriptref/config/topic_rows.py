"""The row of a topic."""

from scriptref.config.rows import CodeRow, Text


class TopicRow(CodeRow, frozen=True, kw_only=True):
    """`code` must be refused, and `rewrite` must compile."""

    name: Text
    title: Text
    cause: Text
    fix: Text
    rewrite: Text
