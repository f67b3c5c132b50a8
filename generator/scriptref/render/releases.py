"""Which releases have an entry, and what the page of changes by release shows."""

from dataclasses import dataclass
from functools import cache
from itertools import groupby

from scriptref.catalog.records import Catalog, Change, EntryPoint, Releases, Status, StatusRange
from scriptref.versions import release_key


@dataclass(frozen=True, slots=True)
class ChangeRow:
    """`entry` is the API or operator that a change belongs to."""

    name: str
    entry: str
    change: Change


@dataclass(frozen=True, slots=True)
class ReleaseSection:
    """A release, and its changes since `previous`. `apis` and `operators` leave out the `breaking` ones."""

    release: str
    torch_version: str
    previous: str | None
    breaking: list[ChangeRow]
    apis: list[ChangeRow]
    operators: list[ChangeRow]

    @property
    def not_compiling(self) -> list[ChangeRow]:
        return [row for row in self.breaking if row.change.subject == "api"]

    @property
    def not_loading(self) -> list[ChangeRow]:
        """A saved model names operators and no APIs, so only a change to an operator can stop it loading."""
        return [row for row in self.breaking if row.change.subject != "api"]


@dataclass(frozen=True, slots=True)
class Offer:
    """Consecutive releases that have the same entry points."""

    first: str
    last: str
    entry_points: dict[str, EntryPoint]


def offers(catalog: Catalog) -> list[Offer]:
    runs = [list(run) for _, run in groupby(catalog.measured_releases, lambda release: release.entry_points)]
    return [Offer(run[0].release, run[-1].release, run[0].entry_points) for run in runs]


def release_sections(catalog: Catalog) -> list[ReleaseSection]:
    """The measured releases, the newest first."""
    sections: list[ReleaseSection] = []
    for measured in catalog.measured_releases:
        rows = [ChangeRow(change.name, _entry(change), change) for change in measured.changes]
        safe = [row for row in rows if not row.change.breaking]
        section = ReleaseSection(
            release=measured.release,
            torch_version=measured.torch_version,
            previous=sections[-1].release if sections else None,
            breaking=[row for row in rows if row.change.breaking],
            apis=[row for row in safe if row.change.subject == "api"],
            operators=[row for row in safe if row.change.subject != "api"],
        )
        sections.append(section)
    return sections[::-1]


def _entry(change: Change) -> str:
    return change.name.partition(".")[0] if change.subject == "overload" else change.name


def status_in(history: tuple[StatusRange, ...], release: str) -> Status | None:
    return next((span.status for span in history if _between(span.first, release, span.last)), None)


def covers(releases: Releases | None, release: str) -> bool:
    return bool(
        releases and _between(releases.first, release, releases.last) and release not in releases.gaps
    )


@cache
def _between(first: str, release: str, last: str) -> bool:
    return release_key(first) <= release_key(release) <= release_key(last)
