"""What is asked of the host about saved models, and what it observes. No verdicts."""

from typing import Literal

from msgspec import Struct, field

from scriptref.catalog.records import HostCall
from scriptref.models.description import Description, MethodParameter, ResultDtypes
from scriptref.script.matching import SavedCall

UNRESOLVED_CALLS = frozenset({"prim::CallFunction", "prim::CallMethod", "prim::PythonOp"})


class Extensions(Struct, frozen=True):
    """What registers custom operators: shared libraries, Python modules, and folders that hold those."""

    libraries: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    python_path: tuple[str, ...] = ()
    seconds_to_load: float = 60


class Reading(Struct, frozen=True):
    """How a runtime reads a model: which `methods` (None for all, and the hooks) after which `passes`."""

    methods: tuple[str, ...] | None = None
    passes: tuple[str, ...] = ("inline",)

    def __str__(self) -> str:
        """Its name in a golden file."""
        return f"{' '.join(self.methods or ['all'])}: {' '.join(self.passes)}"


class Question(Struct, frozen=True):
    """What is asked about each model.

    Sites are wanted for the operators outside `allowed`. `schemas` declare custom operators, and `advise`
    asks what freezing would leave. `overloads` asks for those of every call, with the sites of those whose
    operators are `restricted`.
    """

    reading: Reading = Reading()
    allowed: frozenset[str] | None = None
    schemas: tuple[str, ...] = ()
    advise: bool = False
    overloads: bool = False
    restricted: frozenset[str] = frozenset()
    calls: tuple[HostCall, ...] = ()
    """How reference models are traced."""


class Position(Struct, frozen=True):
    record: str
    offset: int


class Site(Struct, frozen=True):
    """Where a node is. If that is in a function of torch's own, `caller` is where the model calls it.

    `method` is the method of the top module that leads there.
    """

    position: Position | None
    module: str | None = None
    caller: Position | None = None
    method: str | None = None


class Use(Struct, frozen=True):
    """A call and a site of it. It is `conditional` if every site is in a branch."""

    call: SavedCall
    site: Site
    conditional: bool = False


class SideCode(Struct, frozen=True):
    """Code that runs with a model, although inlining its methods doesn't reach it."""

    kind: Literal["state_hook", "forward_hook", "fork"]
    name: str
    module: str | None
    ops: tuple[str, ...]


class DeviceUse(Struct, frozen=True):
    """A tensor is put on a `device` that the code names, or else on the one in an `attribute`."""

    device: str | None
    attribute: str | None
    site: Site
    conditional: bool


class TrainingUse(Struct, frozen=True):
    """An operator that acts as in training: always, or if the attribute `flag` is true."""

    operator: str
    flag: str | None
    site: Site


class MethodFacts(Struct, frozen=True):
    """What a method of the top module takes, gives and does.

    `writes` maps each attribute that it changes to the `training` flag that this depends on, if any.
    `records` hold the code that it runs, its own first. `result_dtype` is that of its first result, if the
    code fixes it; `result_like` is the position of a parameter whose dtype that result has.
    """

    parameters: tuple[MethodParameter, ...]
    returns: str
    records: tuple[str, ...]
    writes: dict[str, str | None]
    devices: tuple[DeviceUse, ...]
    training: tuple[TrainingUse, ...]
    result_dtype: str | None
    result_like: int | None
    results: tuple[ResultDtypes, ...]


class Inspection(Struct, frozen=True):
    """What compiling a model showed.

    With a `failure`, it didn't compile, and `ops` are the names in its code. `unregistered` are the
    operators that it calls and this torch lacks; those that no release has, and no schema declares, are also
    `unknown`. `borrowed` says that it compiled only with schemas that this torch doesn't have.
    """

    ops: tuple[str, ...] = ()
    side_code: tuple[SideCode, ...] = ()
    unresolved: tuple[str, ...] = ()
    """The kinds of call that survive inlining, unless they only call methods of C++ classes."""
    sites: dict[str, tuple[Site, ...]] = field(default_factory=dict)
    uses: tuple[Use, ...] = ()
    unregistered: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    borrowed: bool = False
    failure: str | None = None
    traced_calls: tuple[SavedCall, ...] | None = None
    """The most that freezing leaves of `forward`. None if the model has nothing for freezing to drop."""
    methods: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The operators of each method of the top module."""
    behaviours: dict[str, MethodFacts] = field(default_factory=dict)
    overloads: tuple[str, ...] = ()
    """Such as `aten::add.Tensor` and `aten::relu.default`, if they were asked for."""
    unknown_classes: tuple[str, ...] = ()
    """The C++ classes that it names, and that neither this torch nor a schema has."""
    described: Description | None = None
    """Only for a reference model, whose file is gone by the time that this is read."""
    read: "Inspection | None" = None
    """What the target's `Reading` finds, if that isn't the plain one. Its `failure` is that of a pass."""

    @property
    def as_read(self) -> "Inspection":
        return self.read or self

    @property
    def judged_ops(self) -> set[str]:
        """The operators that the target looks at."""
        return self.as_read.all_ops

    @property
    def state_hooks(self) -> tuple[SideCode, ...]:
        return tuple(code for code in self.side_code if code.kind == "state_hook")

    @property
    def all_ops(self) -> set[str]:
        return {*self.ops, *(name for code in self.side_code for name in code.ops)}

    @property
    def complete(self) -> bool:
        return not self.failure and not self.unknown
