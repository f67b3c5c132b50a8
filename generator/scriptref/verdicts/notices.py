"""What the merge has to say about the tables."""

from msgspec import Struct


class Notice(Struct, frozen=True):
    """A disagreement between a table and torch. One that `fails` is a warning in Sphinx and exit status 1."""

    message: str
    fails: bool
