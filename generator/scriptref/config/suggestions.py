"""What to write instead of an operator, for any target. It needs neither torch nor a catalog."""

from collections.abc import Iterator, Set

from msgspec import Struct

from scriptref.catalog.fit import refused
from scriptref.catalog.records import Alternative, Catalog
from scriptref.config.rewrite_rows import RewriteRow, operator_rewrites


class Suggestion(Struct, frozen=True):
    """A rewrite that keeps to one target's operators if it is `traced`, if it is `scripted`, or both."""

    instead_of: str
    write: str
    note: str
    traced: bool
    scripted: bool

    def lines(self) -> Iterator[str]:
        """For a terminal."""
        write = "write"
        if self.traced != self.scripted:
            write += ", if you trace" if self.traced else ", if you script"
        for label, code in (("instead of", self.instead_of), (write, self.write)):
            yield label
            yield from (f"  {line}" for line in code.splitlines())
        yield from self.note.splitlines()


def suggestions(operator: str, allowed: Set[str], catalog: Catalog | None = None) -> tuple[Suggestion, ...]:
    """For each way to make `operator`, the first rewrite that keeps to `allowed`, traced and scripted.

    A catalog's rewrites come before the shipped ones, since they may be its maintainer's own.
    """
    entry = catalog.operators.get(operator) if catalog else None
    shipped = (_stated(row, operator) for row in operator_rewrites() if operator in row.operators)
    found: list[Suggestion] = []
    for alternative in (*(entry.alternatives if entry else ()), *shipped):
        new = _suggestion(alternative, allowed)
        same = [each for each in found if each.instead_of == new.instead_of]
        if (new.traced and not any(each.traced for each in same)) or (
            new.scripted and not any(each.scripted for each in same)
        ):
            found.append(new)
    return tuple(found)


def _stated(row: RewriteRow, operator: str) -> Alternative:
    codes = row.operators[operator].strip(), row.code.strip()
    return Alternative(*codes, row.ops or (), note=row.limits(operator), scripted_ops=row.scripted_ops)


def _suggestion(alternative: Alternative, allowed: Set[str]) -> Suggestion:
    traced, scripted = (
        ops is not None and not refused(ops, allowed) for ops in (alternative.ops, alternative.scripted_ops)
    )
    return Suggestion(alternative.instead_of, alternative.write, alternative.note, traced, scripted)
