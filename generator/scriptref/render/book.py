"""Pages as they are rendered, with the lists that don't fit moved to pages of their own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from scriptref.errors import InputError
from scriptref.render import paging
from scriptref.render.filters import Myst
from scriptref.render.links import slug
from scriptref.render.paging import Row
from scriptref.render.templating import Templates

_ROW_MARK = "<!--row-->"
"""Stands before each row of `lists/base.html`, and after the last."""


class Named(Protocol):
    @property
    def name(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Listing:
    """A rendered list. If it `defines` its rows, links to their names lead to it."""

    key: str
    title: str
    head: str
    rows: list[Row]
    foot: str
    defines: bool

    @property
    def size(self) -> int:
        return sum(row.size for row in self.rows)


@dataclass(frozen=True, slots=True)
class Part:
    """A page that holds the rows of a long list from `first` to `last`."""

    page: str
    first: str
    last: str


@dataclass(frozen=True, slots=True)
class Book:
    """`pages` are MyST, and embed `fragments` of HTML by key. `homes` has the page of each entry."""

    templates: Templates
    context: Mapping[str, object]
    pages: dict[str, str] = field(default_factory=dict)
    fragments: dict[str, str] = field(default_factory=dict)
    homes: dict[str, str] = field(default_factory=dict)
    _uses: Counter[str] = field(default_factory=Counter)

    def html(self, template: str, **context: object) -> str:
        return self.templates.render(template, {**self.context, **context})

    def add(self, page: str, template: str, **context: object) -> None:
        """Render a page, and the parts that its lists need."""
        listings: list[Listing] = []

        def fragment(name: str, **extra: object) -> Myst:
            return self._embed(self._new_key(page, name), self.html(name, **context | extra))

        def listing(
            name: str, rows: Sequence[Named], key: str, title: str, defines: bool = False, **extra: object
        ) -> Myst:
            head, *items, foot = self._split(name, rows, context | extra)
            rendered = [
                Row(row.name, getattr(row, "label", row.name), html, paging.weigh(html))
                for row, html in zip(rows, items, strict=True)
            ]
            listings.append(Listing(self._new_key(page, key), title, head, rendered, foot, defines))
            return self._embed(listings[-1].key, "")

        source = self.html(template, **context, fragment=fragment, listing=listing)
        parts = self._place(page, listings)
        self.pages[page] = source + self.html("pages/parts.md", parts=[_beside(page, part) for part in parts])

    def _split(self, name: str, rows: Sequence[Named], context: Mapping[str, object]) -> list[str]:
        pieces = self.html(name, **context, entries=rows).split(_ROW_MARK)
        if len(pieces) != len(rows) + 2:
            raise InputError(f'the template {name} must extend "!{name}" or "lists/base.html"')
        return pieces

    def _new_key(self, page: str, name: str) -> str:
        """A key that can name a page, and that no other has in any case."""
        key = f"{page}/{slug(name.removesuffix('.html'))}"
        self._uses[key.lower()] += 1
        return key if self._uses[key.lower()] == 1 else f"{key}+{self._uses[key.lower()]}"

    def _embed(self, key: str, html: str) -> Myst:
        self.fragments[key] = html
        return Myst(f"```{{scriptref:fragment}} {key}\n```")

    def _place(self, page: str, listings: list[Listing]) -> list[Part]:
        """Keep the smallest lists on the page for as long as they fit."""
        room, moved = paging.PAGE_BYTES, set()
        for listing in sorted(listings, key=lambda listing: listing.size):
            room -= listing.size
            if room < 0 and listing.rows:
                moved.add(listing.key)
            else:
                self.fragments[listing.key] = self._join(page, listing, listing.rows)
        return [part for listing in listings if listing.key in moved for part in self._move(page, listing)]

    def _move(self, parent: str, listing: Listing) -> list[Part]:
        runs = {
            Part(
                f"{listing.key}-{slug(start)}" if start else listing.key, rows[0].label, rows[-1].label
            ): rows
            for start, rows in paging.divide(listing.rows, paging.PAGE_BYTES).items()
        }
        self.fragments[listing.key] = self.html("pager.html", parts=list(runs), current=None, parent=None)
        for part, rows in runs.items():
            pager = self.html("pager.html", parts=list(runs), current=part, parent=parent)
            self.pages[part.page] = self.html(
                "pages/part.md",
                title=listing.title,
                part=part,
                pager=self._embed(f"{part.page}/pager", pager),
                rows=self._embed(f"{part.page}/rows", self._join(part.page, listing, rows)),
            )
        return list(runs)

    def _join(self, page: str, listing: Listing, rows: list[Row]) -> str:
        if listing.defines:
            self.homes.update({row.name: page for row in rows})
        return "".join([listing.head, *(row.html for row in rows), listing.foot])


def _beside(page: str, part: Part) -> Myst:
    """A part's name as the toctree of `page` spells it."""
    return Myst(part.page.removeprefix(page[: page.rfind("/") + 1]))
