"""The records of operators."""

from typing import Annotated

from msgspec import Meta, Struct, field

from scriptref.catalog.records.releases import Releases


class Overload(Struct, frozen=True):
    """One schema of an operator. `name` is empty for the default overload."""

    name: str
    schema: Annotated[str, Meta(pattern=r"^\w+::\w+(\.\w*)?\(")]
    available: bool = True
    releases: Releases | None = None
    argument_releases: dict[str, Releases] = field(default_factory=dict)


class Alternative(Struct, frozen=True):
    """Python that most likely made an operator, and a checked rewrite that does without it.

    `ops` are the operators of the rewrite, and `fits` the catalog's targets that take them all.
    """

    instead_of: str
    write: str
    ops: tuple[str, ...]
    fits: tuple[str, ...] = ()
    note: str = ""
    probe: str = ""


class Operator(Struct, frozen=True):
    """A kind of graph node. It is not `available` if only other releases have it.

    A structural node, such as `prim::If`, is made by the compiler and may have no overloads.
    """

    overloads: tuple[Overload, ...]
    apis: tuple[str, ...]
    releases: Releases | None = None
    available: bool = True
    structural: bool = False
    description: str | None = None
    alternatives: tuple[Alternative, ...] = ()
