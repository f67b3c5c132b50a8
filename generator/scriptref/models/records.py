"""The verdicts of `check`. Their fields are the fields of its JSON."""

from typing import Literal

from msgspec import Struct

from scriptref.catalog.records import Releases
from scriptref.config.suggestions import Suggestion
from scriptref.models.description import Method, Place
from scriptref.models.inspection import SideCode

FindingKind = Literal[
    "forbidden",
    "unrecognised",
    "unresolved_call",
    "state_hook",
    "not_installed",
    "does_not_load",
    "uninspected",
    "no_method",
    "device",
    "refused_bytes",
    "pass_failed",
    "signature",
]
WarningKind = Literal["fixed_device", "training_mode", "arguments", "not_judged"]


class Bound(Struct, frozen=True):
    """Something in a model that not every release can load: a call, a stored dtype or a type."""

    what: str
    operator: str | None
    releases: Releases | None
    place: Place


class Finding(Struct, frozen=True):
    """One reason to refuse a model. `apis` produce `operator`, and `methods` use it.

    `alternatives` are checked rewrites that fit the target. `bound` is what a release can't load.
    `no_rewrite` says why there are no alternatives, if a reason is known.
    """

    kind: FindingKind
    message: str
    operator: str | None = None
    places: tuple[Place, ...] = ()
    apis: tuple[str, ...] = ()
    advice: str | None = None
    methods: tuple[str, ...] = ()
    alternatives: tuple[Suggestion, ...] = ()
    bound: Bound | None = None
    no_rewrite: str | None = None


class ModelWarning(Struct, frozen=True):
    """Something that may go wrong with a model, or that couldn't be judged. It doesn't refuse the model."""

    kind: WarningKind
    message: str
    places: tuple[Place, ...] = ()


Remark = Finding | ModelWarning | str
"""A reason to refuse a model, a warning, or a note."""


class Verdict(Struct, frozen=True):
    """The verdict on one model. `error` says why it couldn't be read, and then nothing else is known.

    `ops` are the operators of the top module's inlined methods. `forbidden` and `unrecognised` also cover
    `state_hooks` and `side_code`. `loads_on` is null if no measured release loads the model, or if that
    isn't known. `first_set_by` and `last_set_by` are null where the range reaches the end of what was
    measured. `judged_ops` are the operators that the target looks at, and `devices` those of stored tensors.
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
    judged_ops: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    methods: tuple[Method, ...] = ()
    warnings: tuple[ModelWarning, ...] = ()


class Report(Struct, frozen=True):
    """The verdicts of one call, in the order given, with the target and the release that were asked for.

    `target_version` is the runtime's release, and `target_torch` its torch, if that is what was judged by.
    `target_holds_for` says which of the runtime's releases the verdicts are true of.
    """

    models: tuple[Verdict, ...]
    target: str | None
    torch: str | None
    target_version: str | None = None
    target_torch: str | None = None
    target_holds_for: str | None = None

    @property
    def ok(self) -> bool:
        return all(model.ok for model in self.models)
