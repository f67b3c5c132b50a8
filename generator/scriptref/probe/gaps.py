"""The ways in which what compiles falls short of what Python takes. `verdicts.conditions` words them."""

from msgspec import Struct


class ArgumentRejected(Struct, frozen=True):
    """It can't be given in any way."""

    argument: str


class KeywordRejected(Struct, frozen=True):
    """It can be given by position."""

    argument: str


class NeedsCompanions(Struct, frozen=True):
    argument: str
    companions: tuple[str, ...]


class RejectedInForm(Struct, frozen=True):
    argument: str
    form: str


class NoDefault(Struct, frozen=True):
    """`argument` is a name, or a position counted from 1."""

    argument: str | int


class MustBeConstant(Struct, frozen=True):
    argument: str


class NotUnpackable(Struct, frozen=True):
    argument: str


class TooManyValues(Struct, frozen=True):
    argument: str
    most: int


class CodeRejected(Struct, frozen=True):
    code: str


class NotLoaded(Struct, frozen=True):
    """It compiles and is saved, in a file that can't be loaded."""

    code: str


class Worded(Struct, frozen=True):
    """A limit in a table's own words, and the argument that it rejects, if any."""

    text: str
    argument: str | None = None


class NeedsEagerCall(Struct, frozen=True):
    """A lazy module."""


class OnlyAsChild(Struct, frozen=True):
    """A module that has a `forward` only inside another."""


class NoForward(Struct, frozen=True):
    """A module that holds others, and can't be called."""


class FormsFail(Struct, frozen=True):
    """Forms of a library's API that don't get past `stage`, for a fault at `place`."""

    forms: tuple[str, ...]
    stage: str
    place: str


class UnsprungTrap(Struct, frozen=True):
    """A line of a library that has a trap, though the calls that were run gave Python's results."""

    place: str
    message: str


Gap = (
    ArgumentRejected
    | KeywordRejected
    | NeedsCompanions
    | RejectedInForm
    | NoDefault
    | MustBeConstant
    | NotUnpackable
    | TooManyValues
    | CodeRejected
    | NotLoaded
    | Worded
    | NeedsEagerCall
    | OnlyAsChild
    | NoForward
    | FormsFail
    | UnsprungTrap
)


def rejected_argument(gap: Gap) -> str | None:
    """The keyword that no call can use."""
    return gap.argument if isinstance(gap, ArgumentRejected | KeywordRejected | Worded) else None
