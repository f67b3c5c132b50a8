"""What the introspector saw. The verdicts are made from this, in the merge."""

from msgspec import Struct

from scriptref.catalog.records import (
    Condition,
    Difference,
    EntryPoint,
    Kind,
    Overload,
    Rewrite,
    Rule,
    Signature,
)
from scriptref.tables.rows import DifferenceRow, Row, Tables, WorkaroundRow


class Rejected(Struct, frozen=True):
    """A probe that torch refused."""

    source: str
    message: str


class Observation(Struct, frozen=True):
    """What became of one API's probes. With no signature, it has a `rejected` probe or else a `doubt`."""

    signatures: tuple[Signature, ...] = ()
    conditions: tuple[Condition, ...] = ()
    differences: tuple[Difference, ...] = ()
    rejected: Rejected | None = None
    doubt: str = ""
    ran: bool = False


class Name(Struct, frozen=True):
    """Where an API stands. It is `documented` if it has a docstring."""

    namespace: str
    kind: Kind
    documented: bool = False
    title: str | None = None


class Observed(Struct, frozen=True):
    """Everything seen in one torch. `tables` has the rows that hold on it, `broken` those that failed."""

    torch_version: str
    prelude: str
    tables: Tables
    names: dict[str, Name]
    apis: dict[str, Observation]
    overloads: dict[str, tuple[Overload, ...]]
    differences: tuple[tuple[DifferenceRow, Difference | None], ...]
    workarounds: tuple[tuple[WorkaroundRow, Rewrite], ...]
    rules: tuple[Rule, ...]
    broken: tuple[tuple[Row, str], ...]
    entry_points: dict[str, EntryPoint]
    storages: tuple[str, ...]
    stdlib: bool
    sources: dict[str, str]
    timed_out: bool


def rejection_text(argument: str) -> str:
    """The condition for an argument that can't be given in any way."""
    return f"The argument `{argument}` is rejected."
