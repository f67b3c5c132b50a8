"""Anchors, page names, and the links between pages.

Which page holds an entry depends on how large the entries are, so HTML is rendered with placeholders for
its links, such as `href="@entry/torch.zeros"`. They are filled in when the page is written.
"""

import re
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from html import escape, unescape

_PLACEHOLDER = re.compile(r' href="@([^"]*)"')
MAX_SLUG = 60


@cache
def anchor(name: str) -> str:
    """The id of an entry: its name, case and all, unless that has characters that a URL can't hold."""
    return re.sub(r"[^\w.:-]", lambda match: f"-{ord(match[0]):x}-", name)


def slug(name: str) -> str:
    """`name` as part of a file name."""
    safe = re.sub(r"[^\w.-]|^\.|\.$", "_", name, flags=re.ASCII)
    return safe if safe == name and 0 < len(name) <= MAX_SLUG else _with_checksum(safe[:MAX_SLUG], name)


def slugs(names: Iterable[str]) -> dict[str, str]:
    """A slug for each name, different even to a file system that ignores case."""
    # A page called `index` would take its parent's URL in the dirhtml builder.
    chosen, taken = {}, {"index"}
    for name in sorted(names, reverse=True):
        plain = slug(name)
        chosen[name] = _with_checksum(plain, name) if plain.lower() in taken else plain
        taken.add(plain.lower())
    return chosen


def _with_checksum(text: str, name: str) -> str:
    return f"{text}-{zlib.crc32(name.encode()):08x}"


def fill(html: str, url: Callable[[str, str], str | None]) -> str:
    """`html` with each placeholder replaced by `url(kind, target)`. A link with no URL becomes text."""

    @cache
    def attribute(link: str) -> str:
        kind, _, target = link.partition("/")
        found = url(kind, unescape(target))
        return "" if found is None else f' href="{escape(found)}"'

    pieces = _PLACEHOLDER.split(html)
    pieces[1::2] = map(attribute, pieces[1::2])
    return "".join(pieces)
