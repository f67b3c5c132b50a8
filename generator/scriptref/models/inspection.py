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


class Position(Struct, frozen=True):
    record: str
    offset: int


class Site(Struct, frozen=True):
    """Where a node is. If that is in a function of torch's own, `caller` is where the model calls it."""

    position: Position | None
    module: str | None = None
    caller: Position | None = None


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
    operators that it calls and this torch lacks; those that no release has either are also `unknown`.
    `borrowed` says that it compiled only with schemas that this torch doesn't have.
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

    @property
    def all_ops(self) -> set[str]:
        return {*self.ops, *(name for code in self.side_code for name in code.ops)}

    @property
    def complete(self) -> bool:
        return not self.failure and not self.unknown
