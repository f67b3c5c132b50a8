"""The verdicts of `check`. Their fields are the fields of its JSON."""

from typing import Literal

from msgspec import Struct

from scriptref.catalog.records import Releases
from scriptref.models.inspection import SideCode

FindingKind = Literal[
    "forbidden",
    "unrecognised",
    "unresolved_call",
    "state_hook",
    "not_installed",
    "does_not_load",
    "uninspected",
]


class Place(Struct, frozen=True):
    """Where something is in a model. `module` is a submodule's path, empty for the top module.

    `file` is the author's file if the archive names one, and else a record of the archive. For a line in
    torch's own Python code, `called_from` is the model's line that leads there.
    """

    module: str | None = None
    file: str | None = None
    line: int | None = None
    code: str | None = None
    called_from: "Place | None" = None


class Finding(Struct, frozen=True):
    """One reason to refuse a model. `apis` are those that produce `operator`."""

    kind: FindingKind
    message: str
    operator: str | None = None
    places: tuple[Place, ...] = ()
    apis: tuple[str, ...] = ()
    advice: str | None = None


class Bound(Struct, frozen=True):
    """Something in a model that not every release can load: a call, a stored dtype or a type."""

    what: str
    operator: str | None
    releases: Releases | None
    place: Place


class Verdict(Struct, frozen=True):
    """The verdict on one model. `error` says why it couldn't be read, and then nothing else is known.

    `ops` are the operators of the top module's inlined methods. `forbidden` and `unrecognised` also cover
    `state_hooks` and `side_code`. `loads_on` is null if no measured release loads the model, or if that
    isn't known. `first_set_by` and `last_set_by` are null where the range reaches the end of what was
    measured.
    """

    path: str
    ok: bool
    ops: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    unrecognised: tuple[str, ...] = ()
    state_hooks: tuple[SideCode, ...] = ()
    side_code: tuple[SideCode, ...] = ()
    loads_on: Releases | None = None
    first_set_by: Bound | None = None
    last_set_by: Bound | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    error: str | None = None


class Report(Struct, frozen=True):
    """The verdicts of one call, in the order given, with the target and the release that were asked for."""

    models: tuple[Verdict, ...]
    target: str | None
    torch: str | None

    @property
    def ok(self) -> bool:
        return all(model.ok for model in self.models)
