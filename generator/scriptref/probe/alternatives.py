"""Check a way to do without an operator."""

from scriptref.catalog.records import Alternative
from scriptref.config.alternative_rows import AlternativeRow
from scriptref.errors import InputError
from scriptref.probe import results
from scriptref.probe.session import Session
from scriptref.probe.snippets import Snippet
from scriptref.probe.tracing import traced_ops


def observe(row: AlternativeRow, session: Session) -> Alternative | None:
    """None if `instead_of` doesn't make the operator on this torch."""
    before, after = (Snippet.of(row, session.compiler, code) for code in (row.instead_of, row.code))
    if row.operator not in (traced_ops(before.function, before.arguments()) or ()):
        return None
    ops = traced_ops(after.function, after.arguments())
    if ops is None or row.operator in ops or results.difference(before.run(), after.run()):
        raise InputError(f"it doesn't give the same without {row.operator}")
    return Alternative(row.instead_of, row.code, ops, note=row.note, probe=after.source)
