"""Keep a branch that the inputs decide: run both ways, and join what they leave behind."""

import dis
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from scriptref.backend.compiler_state import replaced
from scriptref.isolation.confinement import Confined, confined
from scriptref.save.heap import ABSENT, WHOLE, Cell, HeapState
from scriptref.save.specialiser.lessons import Site, StartOver, Unwritable
from scriptref.save.specialiser.lists import OpenList, code_of, type_name
from scriptref.save.specialiser.program import Assignment, Block, Branching, FileGuard, walk
from scriptref.save.specialiser.scopes import Locals, Unjoined
from scriptref.save.specialiser.structures import (
    Form,
    are_one,
    filled,
    flatten,
    grown_lists,
    mutables_in,
    open_up,
    placeholder,
    variable_like,
)
from scriptref.save.specialiser.symbols import Symbol
from scriptref.save.specialiser.tensors import Tensors

R = TypeVar("R")
FAILURES = (Exception, SystemExit, Unwritable, Confined)
_DEEPEST, _MOST_FORKS = 40, 3000


@dataclass(slots=True)
class Flow:
    """What branches and loops share. `roots` lead to all that the running code can change."""

    tensors: Tensors
    roots: list[object]
    snapshots: list[HeapState] = field(default_factory=list)
    forks: int = 0

    def may_keep(self, site: Site) -> bool:
        tape = self.tensors.tape
        is_spent = len(self.snapshots) > _DEEPEST or self.forks > _MOST_FORKS
        return tape.keeps_control and not tape.is_muted and site not in tape.lessons.fixed and not is_spent

    @contextmanager
    def tentatively(self) -> Iterator[tuple[HeapState, Callable[[], None]]]:
        """The state at the start of a block, and what brings it back."""
        tensors, snapshot = self.tensors, HeapState(self.roots)
        outer, tensors.undo = tensors.undo, tensors.undo if tensors.undo is not None else []
        length, failure = len(tensors.undo), tensors.tape.failure

        def roll_back() -> None:
            snapshot.restore()
            tensors.roll_back(length)
            tensors.tape.failure = failure

        self.forks += 1
        self.snapshots.append(snapshot)
        try:
            yield snapshot, roll_back
        finally:
            self.snapshots.pop()
            tensors.undo = outer

    @contextmanager
    def reaching(self, variables: dict[str, Any]) -> Iterator[None]:
        self.roots.append(variables)
        try:
            yield
        finally:
            self.roots.pop()

    @contextmanager
    def imagining(self) -> Iterator[None]:
        """Run code that the example doesn't reach. It may change no file and start no program."""
        with replaced(self.tensors.tape, "is_imagining", True), confined():
            yield

    def will_advance(self, iterator: object) -> None:
        """An iterator can't be put back, so code that uses one up can't be run twice."""
        if any(id(iterator) in each.streams for each in self.snapshots):
            raise self.tensors.tape.refusal("an iterator is used up on one way through the code")

    def require_none_advanced(self, snapshot: HeapState) -> None:
        for each in snapshot.advanced():
            raise self.tensors.tape.refusal(f"a {type(each).__name__} is changed on one way through the code")


def changed_cells(snapshot: HeapState) -> list[Cell]:
    """An open list has written its own changes."""
    return [each for each in snapshot.changed() if not isinstance(each.container, OpenList)]


@dataclass(frozen=True, slots=True)
class _Way:
    """What one way wrote and gave, and what it left in the cells that it changed."""

    block: Block
    result: tuple[Form, list[Any]] | None = None
    cells: dict[Cell, tuple[Form, list[Any]]] = field(default_factory=dict)
    error: BaseException | None = None
    grown: dict[Cell, Any] = field(default_factory=dict)

    @property
    def forms(self) -> dict[Cell, Form]:
        return {
            cell: form for cell, (form, _) in self.cells.items() if cell.key == WHOLE or cell in self.grown
        }

    @property
    def only_raises(self) -> bool:
        """Whether Python raises here on every input, and not just on the example's values."""
        trace = self.error and self.error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        if not trace or not isinstance(self.error, Exception):
            return False
        is_meant = dis.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
        return is_meant and not any(
            isinstance(each, FileGuard) and each.kind != "check" for each in walk(self.block)
        )


def fork(flow: Flow, site: Site, test: Symbol | bool, then: Callable[[], R], otherwise: Callable[[], R]) -> R:
    """`then() if test else otherwise()`."""
    tape, ways = flow.tensors.tape, {True: then, False: otherwise}
    if not isinstance(test, Symbol) or tape.is_decided(test.code) or not flow.may_keep(site):
        return ways[bool(test)]()
    taken, statement = test.value, tape.statement
    with flow.tentatively() as (snapshot, roll_back):
        with flow.imagining():
            other = _run(flow, ways[not taken], snapshot)
        roll_back()
        own = _run(flow, ways[taken], snapshot) if not other.error else None
        tape.statement = statement
        if own and not own.error and tape.loops and own.forms != other.forms and (own.grown or other.grown):
            # As in a loop that keeps only some of its items.
            roll_back()
            open_up(own.grown | other.grown, flow.tensors)
            if not changed_cells(snapshot):
                raise tape.lessons.give_up(site)
            return fork(flow, site, test, then, otherwise)
        if own and not own.error:
            joined: R = _Join(flow, site, snapshot, own, other).result()
            blocks = (own.block, other.block) if taken else (other.block, own.block)
            tape.block.append(Branching(test.code, *blocks, tape.line))
            return joined
        roll_back()
    # Where the example's values are only samples, the way that works is the one to keep.
    failed = own if own and tape.is_imagining else other
    taken = taken if failed is other else not taken
    tape.take_branch(test.code, taken, "check" if failed.only_raises else "decision")
    return ways[taken]()


def _flat(value: Any, snapshot: HeapState) -> tuple[Form, list[Any]]:
    """A container that was there before stays, since its own cells tell what happens in it."""
    return flatten(
        value, lambda part: snapshot.has(part) and not (isinstance(part, tuple) or type_name(part))
    )


def _run(flow: Flow, way: Callable[[], object], snapshot: HeapState) -> _Way:
    with flow.tensors.tape.aside() as block:
        try:
            result = _flat(way(), snapshot)
            flow.require_none_advanced(snapshot)
        except FAILURES as error:
            return _Way(block, error=error)
    changed = changed_cells(snapshot)
    grown = {holder: item for each in changed for holder, item in grown_lists(each, snapshot).items()}
    return _Way(block, result, {each: _flat(each.get(), snapshot) for each in changed}, grown=grown)


@dataclass(frozen=True, slots=True)
class _Join:
    """`own` is the way that the example takes."""

    flow: Flow
    site: Site
    snapshot: HeapState
    own: _Way
    other: _Way
    made: dict[int, Any] = field(default_factory=dict)
    partners: dict[int, tuple[int, ...]] = field(default_factory=dict)

    def result(self) -> Any:
        own, other, snapshot = self.own, self.other, self.snapshot
        assert own.result and other.result
        if not self._agree(own.result[0], other.result[0]):
            raise self._failure()
        cells = dict.fromkeys([*own.cells, *other.cells])
        for cell in sorted(cells, key=lambda each: isinstance(each.container, Locals)):
            before = snapshot.before(cell)
            old = _flat(before, snapshot)
            first, second = own.cells.get(cell, old), other.cells.get(cell, old)
            is_local, (form, leaves) = isinstance(cell.container, Locals), second if first is old else first
            if self._agree(first[0], second[0]):
                cell.set(self._joined(first[0], first[1], second[1]))
            elif is_local and before is ABSENT and (first is old or second is old) and self._agree(form):
                cell.set(self._joined(form, *((None, leaves) if first is old else (leaves, None))))
            elif is_local:
                cell.set(Unjoined(self.site))
            else:
                raise self._failure()
        return self._joined(*own.result, other.result[1])

    def _agree(self, *forms: Form) -> bool:
        """Whether the ways leave one form, with the same containers in it under two names."""
        if any(each != forms[0] for each in forms):
            return False
        groups = zip(*map(mutables_in, forms), strict=True)
        return all(self.partners.setdefault(each, group) == group for group in groups for each in group)

    def _failure(self) -> StartOver:
        return self.flow.tensors.tape.lessons.give_up(self.site)

    def _joined(self, form: Form, own: list[Any] | None, other: list[Any] | None) -> Any:
        """None stands for the leaves of a variable that one way leaves unset."""
        tensors, tape = self.flow.tensors, self.flow.tensors.tape
        unset = [ABSENT] * len(own or other or ())
        leaves = []
        for pair in zip(own or unset, other or unset, strict=True):
            known = [each for each in pair if each is not ABSENT]
            is_constant = (
                len(known) == 1
                and not isinstance(known[0], Symbol)
                and type_name(known[0]) in ("int", "float", "bool")
            )
            if are_one(*pair) or is_constant:
                leaves.append(known[0])
                continue
            target = tape.variable()
            for way, leaf in zip((self.own, self.other), pair, strict=True):
                code = placeholder(known[0]) if leaf is ABSENT else code_of(leaf, tensors)
                way.block.append(Assignment(target, code, tape.line))
            leaves.append(variable_like(tensors, target, known))
        return filled(form, iter(leaves), self.made)
