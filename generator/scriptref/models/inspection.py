"""What is asked of the host about saved models, and what it observes. No verdicts."""

from typing import Literal

from msgspec import Struct, field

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


class Question(Struct, frozen=True):
    """What is asked about each model.

    Sites are wanted for the operators outside `allowed`. `schemas` declare custom operators, and `advise`
    asks what a trace would record.
    """

    reading: Reading = Reading()
    allowed: frozenset[str] | None = None
    schemas: tuple[str, ...] = ()
    advise: bool = False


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
    """The most that a trace of `forward` could record. None if the model has nothing for tracing to drop."""
    methods: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The operators of each method of the top module."""
    unknown_classes: tuple[str, ...] = ()
    """The C++ classes that it names, and that neither this torch nor a schema has."""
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
