"""The records of a catalog. Their fields are the fields of `supported-ops.json`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

FORMAT_VERSION = "1.0"

Kind = Literal["function", "method", "property", "class", "module", "syntax"]
Status = Literal["supported", "partial", "unsupported", "unknown"]
DifferenceKind = Literal["wrong_value", "different_type", "does_not_raise", "raises", "kills_process"]
Release = Annotated[str, Meta(pattern=r"^\d+\.\d+$")]

USABLE: tuple[Status, ...] = ("supported", "partial")

DIFFERENCE_LABELS: dict[DifferenceKind, str] = {
    "wrong_value": "wrong value",
    "different_type": "different type",
    "does_not_raise": "doesn't raise",
    "raises": "raises",
    "kills_process": "kills the process",
}
"""The words for each kind of difference, the silent kinds first."""


class Releases(Struct, frozen=True, omit_defaults=True):
    """The measured releases from `first` to `last`, less those in `gaps`."""

    first: Release
    last: Release
    gaps: tuple[Release, ...] = ()


class Parameter(Struct, frozen=True):
    """One parameter of a signature. `default` is Python source, or null if the parameter is required."""

    name: str
    type: str
    default: str | None = None
    kind: Literal["positional_only", "positional", "keyword_only", "variadic"] = "positional"


class Signature(Struct, frozen=True):
    """One way to use an API, and the probe that proves it. `traced_ops` is null if it wasn't traced."""

    text: str
    parameters: tuple[Parameter, ...]
    returns: str
    ops: tuple[str, ...]
    probe: str
    traced_ops: tuple[str, ...] | None = None


class Condition(Struct, frozen=True):
    """A limit on an API that otherwise works, with the probe that breaks it and what torch said to that.

    `argument` is set when the limit is that this argument is rejected.
    """

    text: str
    probe: str = ""
    message: str = ""
    argument: str | None = None


class Example(Struct, frozen=True):
    """Code that was run both ways. `probe` is `code` as a function; `inputs` are Python expressions."""

    code: str
    inputs: tuple[tuple[str, str], ...]
    probe: str
    eager: str
    script: str


class Difference(Example, frozen=True):
    """An example on which TorchScript compiles, and then does something else than Python."""

    kind: DifferenceKind
    note: str = ""


class Rule(Struct, frozen=True):
    """A difference that holds everywhere, and so makes no API partial."""

    title: str
    text: str
    example: Example


class Rewrite(Struct, frozen=True):
    """The code of a workaround: scripted, `write` gave what `instead_of` gives in Python."""

    instead_of: str
    write: str
    inputs: tuple[tuple[str, str], ...]
    probe: str
    note: str = ""


class StatusRange(Struct, frozen=True):
    """Consecutive releases in which an API had one status."""

    first: Release
    last: Release
    status: Status


class Api(Struct, frozen=True):
    """The verdict on one name that users write.

    `reason` says in one string what `explanation` (from a table), `message` (torch's answer to the failed
    `probe`), `conditions` and `differences` say in parts. `releases` are those in which the API is usable,
    and null if none is known. `argument_releases` has the arguments whose releases are not the API's.
    `evidence` is "run" if scripted and eager results were compared.
    """

    kind: Kind
    status: Status
    reason: str | None
    signatures: tuple[Signature, ...]
    rejected_arguments: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()
    workaround: str | None = None
    releases: Releases | None = None
    namespace: str = ""
    title: str | None = None
    explanation: str | None = None
    message: str | None = None
    probe: str | None = None
    conditions: tuple[Condition, ...] = ()
    rewrite: Rewrite | None = None
    evidence: Literal["run", "compiled", "none"] = "none"
    history: tuple[StatusRange, ...] = ()
    argument_releases: dict[str, Releases] = field(default_factory=dict)
    eager_docs: str | None = None

    def __post_init__(self) -> None:
        if self.status != "supported" and not self.reason:
            raise ValueError(f"an API that is {self.status} needs a reason")
        if self.usable and not self.signatures:
            raise ValueError(f"an API that is {self.status} needs a signature")

    @property
    def usable(self) -> bool:
        return self.status in USABLE


class Overload(Struct, frozen=True):
    """One schema of an operator. `name` is empty for the default overload."""

    name: str
    schema: Annotated[str, Meta(pattern=r"^\w+::\w+(\.\w*)?\(")]
    available: bool = True
    releases: Releases | None = None
    argument_releases: dict[str, Releases] = field(default_factory=dict)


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


class Target(Struct, frozen=True):
    """A runtime's allowlist. What is not allowed is refused.

    `missing` maps listed names that this torch doesn't have to near matches, and `models` maps the runtime's
    reference models to their operators.
    """

    allowed: tuple[str, ...]
    forbidden: dict[str, str]
    title: str = ""
    description: str = ""
    source: str = ""
    refuses_state_hooks: bool = False
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    models: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if both := sorted(self.forbidden.keys() & self.allowed):
            raise ValueError(f"both allowed and forbidden: {', '.join(both)}")


class EntryPoint(Struct, frozen=True):
    """Whether a release offers a function such as `torch.jit.script`, and where a removed one remains."""

    state: Literal["available", "deprecated", "removed"]
    remains_as: str | None = None


class Change(Struct, frozen=True):
    """One thing that differs between two releases. An overload is named `aten::add.Tensor`."""

    kind: Literal["added", "removed", "changed"]
    subject: Literal["api", "operator", "overload"]
    name: str
    breaking: bool
    details: tuple[str, ...] = ()


class MeasuredRelease(Struct, frozen=True):
    """A release in the history, and its changes since the one before, the breaking ones first."""

    release: Release
    torch_version: str
    entry_points: dict[str, EntryPoint]
    changes: tuple[Change, ...] = ()


class Catalog(Struct, frozen=True):
    """What one torch build can script. `storages` are the pickled storage types that it can load."""

    format_version: Annotated[str, Meta(pattern=r"^1\.\d+$")]
    torch_version: Annotated[str, Meta(pattern=r"^\d+\.\d+")]
    probe_prelude: str
    apis: dict[str, Api]
    operators: dict[str, Operator]
    targets: dict[str, Target]
    rules: tuple[Rule, ...] = ()
    entry_points: dict[str, EntryPoint] = field(default_factory=dict)
    storages: tuple[str, ...] = ()
    measured_releases: tuple[MeasuredRelease, ...] = ()
