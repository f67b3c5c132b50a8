"""The record of a topic: one rule of the language, or one cause of errors."""

from msgspec import Struct

from scriptref.catalog.records.releases import Releases


class Topic(Struct, frozen=True):
    """`code` goes wrong as `outcome` says, and `rewrite` is the checked way to write it.

    `apis` are the entries that it concerns, and `words` are what people search for to find it.
    """

    title: str
    cause: str
    fix: str
    code: str
    outcome: str
    rewrite: str
    apis: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    releases: Releases | None = None
