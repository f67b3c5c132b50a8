"""The rows of the tables. A shipped table and a user's have the same form."""

import ast
from collections.abc import Callable, Collection
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self

from msgspec import Meta, Struct, field, structs

from scriptref.catalog.records import Release
from scriptref.catalog.versions import release_key
from scriptref.errors import InputError
from scriptref.tables.reading import DATA, convert, read_toml

Text = Annotated[str, Meta(pattern=r"\S")]


def _check_python(key: str, source: str, mode: str = "exec") -> None:
    try:
        ast.parse(source.strip(), mode=mode)
    except (SyntaxError, RecursionError) as error:
        raise ValueError(f"`{key}` is not Python: {error.args[0]}") from error


class Row(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Any row can be limited to the releases from `since` to `until`, both included."""

    since: Release | None = None
    until: Release | None = None
    origin: str = ""
    """Where the row stands, for messages. The loader fills it in."""

    def check(self) -> None:
        """Raise `ValueError` for what the types alone don't rule out."""
        if self.since and self.until and release_key(self.since) > release_key(self.until):
            raise ValueError(f"`since` ({self.since}) is after `until` ({self.until})")

    @property
    def subject(self) -> str | None:
        """The API that the row is about, if it is about one."""
        return self.name if isinstance(self, ModuleRow | UnsupportedModuleRow) else getattr(self, "api", None)

    def holds_on(self, version: str) -> bool:
        return (
            release_key(self.since or version) <= release_key(version) <= release_key(self.until or version)
        )


class CodeRow(Row, frozen=True, kw_only=True):
    """`code` is an expression or a function body. `inputs` maps `x`, or `x: List[int]`, to an expression."""

    code: Text
    inputs: dict[str, str] = field(default_factory=dict)
    setup: str = ""
    """Definitions that go before the function."""

    def check(self) -> None:
        super().check()
        _check_python("code", self.code)
        _check_python("setup", self.setup)
        for name, value in self.inputs.items():
            _check_python(f"inputs.{name}", f"def f({name}): ...")
            _check_python(f"inputs.{name}", value, "eval")


class FormRow(CodeRow, frozen=True, kw_only=True):
    """A way to use an API that no schema describes.

    If it compiles, it is a signature, shown as `text`. If not, it is a condition, worded as `limit`, or the
    proof that `argument` is rejected.
    """

    api: Text
    text: str = ""
    title: str = ""
    limit: str = ""
    argument: str | None = None


class DifferenceRow(CodeRow, frozen=True, kw_only=True):
    """Inputs on which an API was seen to differ from Python. Each build runs them.

    An `intended` difference is the API's very purpose. The audit passes over it, and no page shows it.
    """

    api: Text
    note: str = ""
    intended: bool = False


class RuleRow(CodeRow, frozen=True, kw_only=True):
    title: Text
    text: Text


class WorkaroundRow(CodeRow, frozen=True, kw_only=True):
    """Scripted, `code` must give what `instead_of` gives in Python. With `module`, both build a module."""

    api: Text
    instead_of: Text
    note: str = ""
    module: bool = False

    def check(self) -> None:
        super().check()
        _check_python("instead_of", self.instead_of)


class UnsupportedModuleRow(Row, frozen=True, kw_only=True):
    name: Text
    reason: Text
    advice: str = ""


class ModuleRow(Row, frozen=True, kw_only=True):
    """How to build and call a module for which the general rule finds no way.

    `use` is the body of a parent's `forward(self, input)`, for a module that can't be called itself.
    """

    name: Text
    build: str = ""
    inputs: tuple[str, ...] = ()
    use: str = ""

    def check(self) -> None:
        super().check()
        _check_python("build", self.build)
        _check_python("use", self.use)
        for value in self.inputs:
            _check_python("inputs", value, "eval")


class SampleRow(Row, frozen=True, kw_only=True):
    """Values to try for parameters of these names, when a module is built or a function is run.

    An expression may use `shape`, the shape of the other tensors.
    """

    parameters: tuple[str, ...]
    values: Annotated[tuple[str, ...], Meta(min_length=1)]

    def check(self) -> None:
        super().check()
        for value in self.values:
            _check_python("values", value, "eval")


class OperatorFormRow(Row, frozen=True, kw_only=True):
    """How users write a special method: `code` uses `input`, and perhaps `other` and `value`."""

    method: Text
    code: Text


class NodeRow(Row, frozen=True, kw_only=True):
    """A structural node of the graph."""

    name: Text
    description: Text


class AuditedRow(Row, frozen=True, kw_only=True):
    """The APIs whose results `scriptref audit` compared."""

    apis: tuple[str, ...]


class Tables(Struct, frozen=True, forbid_unknown_fields=True):
    unsupported_modules: tuple[UnsupportedModuleRow, ...] = ()
    modules: tuple[ModuleRow, ...] = ()
    samples: tuple[SampleRow, ...] = ()
    forms: tuple[FormRow, ...] = ()
    operator_forms: tuple[OperatorFormRow, ...] = ()
    differences: tuple[DifferenceRow, ...] = ()
    rules: tuple[RuleRow, ...] = ()
    workarounds: tuple[WorkaroundRow, ...] = ()
    nodes: tuple[NodeRow, ...] = ()
    audited: tuple[AuditedRow, ...] = ()

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(a + b for a, b in zip(structs.astuple(self), structs.astuple(other), strict=True))
        )

    def on(self, version: str) -> Self:
        """The rows that hold on one torch version."""
        return self._filtered(lambda row: row.holds_on(version))

    def about(self, names: Collection[str]) -> Self:
        """These tables less the rules, and less the rows about APIs other than `names`."""
        return self._filtered(
            lambda row: row.subject in names if row.subject else not isinstance(row, RuleRow)
        )

    def _filtered(self, is_kept: Callable[[Row], bool]) -> Self:
        return type(self)(*(tuple(filter(is_kept, rows)) for rows in structs.astuple(self)))


def tables_from(data: dict[str, Any], path: Path, place: str = "") -> Tables:
    """The tables in decoded `data`, which stands at `place` in the file `path`."""
    at = f"{path}: at {place}." if place else f"{path}: at "
    tables = {
        key: tuple(structs.replace(row, origin=f"{at}{key}[{index}]") for index, row in enumerate(rows))
        for key, rows in structs.asdict(convert(data, Tables, path, place)).items()
    }
    # The tests check our own rows, which saves every build from parsing their code twice.
    for row in () if path.parent == DATA else chain(*tables.values()):
        try:
            row.check()
        except ValueError as error:
            raise InputError(f"{row.origin}: {error}") from error
    return Tables(**tables)


def load_tables(path: Path) -> Tables:
    return tables_from(read_toml(path), path)


def shipped_tables() -> Tables:
    return sum(map(load_tables, sorted(DATA.glob("*.toml"))), Tables())
