"""The row of a way to do without an operator."""

from scriptref.config.rows import CodeRow, Text


class AlternativeRow(CodeRow, frozen=True, kw_only=True):
    """`instead_of` makes `operator`, and `code` gives the same without it."""

    operator: Text
    instead_of: Text
    note: str = ""
