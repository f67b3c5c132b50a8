"""Releases in words, for pages and the terminal. `measured` is the measured releases, the oldest first."""

from collections.abc import Sequence

from scriptref.catalog.records import Api, Overload, Releases


def describe_releases(releases: Releases | None, measured: Sequence[str]) -> str:
    """Such as "since 2.4, removed in 2.14". Nothing is said of releases before or after the measured ones."""
    if releases is None:
        return "no measured release"
    since = f"since {releases.first}" + (" or earlier" if releases.first in measured[:1] else "")
    return ", ".join([since, *_interruptions(releases, measured)])


def release_notes(entry: Api | Overload, measured: Sequence[str]) -> list[str]:
    """Such as "`enable_gqa` since 2.5", for each argument whose releases are not those of its entry."""
    notes = []
    for name, releases in entry.argument_releases.items():
        since = (
            [f"since {releases.first}"] if entry.releases and releases.first != entry.releases.first else []
        )
        ended = entry.releases is not None and releases.last == entry.releases.last
        parts = since + _interruptions(releases, () if ended else measured)
        notes += [f"`{name}` {', '.join(parts)}"] if parts else []
    return notes


def _interruptions(releases: Releases, measured: Sequence[str]) -> list[str]:
    gaps = [f"not in {' or '.join(releases.gaps)}"] if releases.gaps else []
    if releases.last not in measured[:-1]:
        return gaps
    return [*gaps, f"removed in {measured[measured.index(releases.last) + 1]}"]
