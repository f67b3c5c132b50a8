"""What the probes saw. The verdicts are made from this, in the merge."""

from typing import Literal

from msgspec import Struct, field

from scriptref.catalog.records import (
    Alternative,
    ApiCall,
    Difference,
    EntryPoint,
    Kind,
    Overload,
    RecordingRoute,
    Rewrite,
    Rule,
    Signature,
    SourceFault,
    Topic,
    Weight,
)
from scriptref.config.rewrite_rows import RewriteRow
from scriptref.config.rows import DifferenceRow, Row
from scriptref.config.tables import Tables
from scriptref.config.topic_rows import TopicRow
from scriptref.isolation.dependencies import Dependencies
from scriptref.isolation.jobs import Lost
from scriptref.probe.gaps import Gap
from scriptref.script.errors import CompilerError


class Rejected(Struct, frozen=True):
    """A probe that torch refused."""

    source: str
    message: str

    def shows(self, gap: Gap) -> "Shortfall":
        return Shortfall(gap, self.source, self.message)


class Shortfall(Struct, frozen=True):
    """A gap, with the probe that shows it and what torch said to that.

    A table's row gives its `code`, and may give a `weight`. Otherwise the kind of gap decides the weight.
    """

    gap: Gap
    probe: str
    message: str = ""
    weight: Weight | None = None
    code: str = ""


class SeenFault(Struct, frozen=True):
    """A fault in a library, whose cause the merge names from its `entry` or else from torch's `error`."""

    fault: SourceFault
    error: CompilerError | None = None


class SeenRoute(Struct, frozen=True):
    """A `RouteVerdict` whose faults have no names yet."""

    outcome: Literal["works", "limited", "fails", "unknown"]
    reason: str = ""
    faults: tuple[SeenFault, ...] = ()


class Observation(Struct, frozen=True):
    """What became of one API's probes. With no signature, it has a `rejected` probe or else a `doubt`."""

    signatures: tuple[Signature, ...] = ()
    shortfalls: tuple[Shortfall, ...] = ()
    differences: tuple[Difference, ...] = ()
    rejected: Rejected | None = None
    doubt: str = ""
    ran: bool = False
    unrun: str = ""
    faults: tuple[SeenFault, ...] = ()
    calls: tuple[ApiCall, ...] = ()
    variations: tuple[str, ...] = ()
    routes: dict[RecordingRoute, SeenRoute] = field(default_factory=dict)


class Name(Struct, frozen=True):
    """Where an API stands."""

    namespace: str
    kind: Kind
    title: str | None = None
    constructor: str | None = None
    aliases: tuple[str, ...] = ()


class TorchBuild(Struct, frozen=True):
    """What a build of torch has, whatever is probed in it."""

    overloads: dict[str, tuple[Overload, ...]]
    entry_points: dict[str, EntryPoint]
    storages: tuple[str, ...]


class Mishap(Struct, frozen=True):
    """A job that crashed or ran out of time, twice. `subject` is an API, or the place of a row."""

    subject: str
    job: Literal["probe", "trace", "row", "example"]
    lost: Lost


class Observed(Struct, frozen=True):
    """Everything seen in one torch. `tables` has the rows that hold on it, `broken` those that failed."""

    torch_version: str
    prelude: str
    tables: Tables
    names: dict[str, Name]
    apis: dict[str, Observation]
    build: TorchBuild
    differences: tuple[tuple[DifferenceRow, Difference | None], ...]
    rewrites: tuple[tuple[RewriteRow, tuple[Rewrite, dict[str, Alternative]]], ...]
    rules: tuple[Rule, ...]
    topics: tuple[tuple[TopicRow, Topic | None], ...]
    broken: tuple[tuple[Row, str], ...]
    mishaps: tuple[Mishap, ...]
    stdlib: bool
    read: Dependencies
    libraries: dict[str, str | None] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def is_settled(self) -> bool:
        """Whether asking again would give the same. A trace that crashes does so each time."""
        repeats = all(each.job == "trace" and each.lost.cause == "crashed" for each in self.mishaps)
        return repeats and not self.read.unknowable
