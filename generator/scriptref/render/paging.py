"""Dividing a long list among pages.

The cuts fall at fixed letters, and a page is named after the cut that opens it. So as a list grows, its
pages keep their addresses, and only entries of a page that overflows move.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scriptref.render.entries import order

PAGE_BYTES = 700_000
"""What the lists of one page may weigh. That leaves a theme 300 kB of the 1 MB that a page may have."""

_LINK_BYTES = 40
"""An allowance for the path that replaces a link's placeholder."""

_CUTS = "ngs~dkpuacemrtwbfhijloqvxyz5270134689-"
"""Where to cut, the first that divides the names being used."""


@dataclass(frozen=True, slots=True)
class ListRow:
    name: str
    label: str
    html: str
    size: int


def weigh(html: str) -> int:
    return len(html.encode()) + _LINK_BYTES * html.count('href="@')


def divide(rows: Sequence[ListRow], limit: int) -> dict[str, list[ListRow]]:
    """The rows in runs of at most `limit` bytes, each under the start of the names that it begins at."""
    # The position makes keys unique, so that any two rows can be parted.
    keyed = [(f"{re.sub('[^a-z0-9~]', '-', order(row.label)[0])} {i:09}", row) for i, row in enumerate(rows)]
    return dict(_divide(keyed, "", limit))


def _divide(keyed: list[tuple[str, ListRow]], start: str, limit: int) -> Iterator[tuple[str, list[ListRow]]]:
    if len(keyed) <= 1 or sum(row.size for _, row in keyed) <= limit:
        yield start.replace("~", "_").replace(" ", "."), [row for _, row in keyed]
        return
    first, last = min(key for key, _ in keyed), max(key for key, _ in keyed)
    shared = first[: next(i for i, letter in enumerate(first) if letter != last[i])]
    cut = next(shared + letter for letter in _CUTS if first < shared + letter <= last)
    yield from _divide([item for item in keyed if item[0] < cut], start, limit)
    yield from _divide([item for item in keyed if item[0] >= cut], cut, limit)
