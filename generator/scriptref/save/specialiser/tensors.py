"""What a recording knows of each tensor. The tensors themselves are real, and hold the example's values."""

import dis
import linecache
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import torch

from scriptref.save.specialiser.holdings import Holdings
from scriptref.save.specialiser.lessons import Unrepeatable
from scriptref.save.specialiser.program import Assignment, SourceLine
from scriptref.save.specialiser.symbols import symbol
from scriptref.save.specialiser.tape import Tape, calling_frames, quoted

Aspect = Literal["rank", "dtype"]
BOTH: frozenset[Aspect] = frozenset({"rank", "dtype"})
Origin = tuple[str, Aspect]
"""The rank or the dtype of one input."""
_C: Any = torch._C


@dataclass(frozen=True, slots=True)
class Tracked:
    """It `varies` with the inputs, the state or chance. Its rank and dtype follow from those of the inputs
    in `origins`, but for those that are `unsure`. If it was computed from the model's tensors alone,
    `made_of` is
    their memory and its own.
    """

    tensor: torch.Tensor
    code: str
    varies: bool = True
    origins: frozenset[Origin] = frozenset()
    unsure: frozenset[Aspect] = frozenset()
    made_of: frozenset[int] | None = None


@contextmanager
def unrecorded() -> Iterator[None]:
    with _C.DisableTorchFunction(), _C._DisableTorchDispatch():
        yield


def memory(tensor: torch.Tensor) -> int:
    """The same for all the views of one tensor."""
    with unrecorded():
        return tensor.untyped_storage()._cdata if tensor.layout == torch.strided else id(tensor)


def _address(tensor: torch.Tensor) -> int:
    """Unlike `memory`, it stays the same through DLPack. An empty tensor has one of its own."""
    with unrecorded():
        return (tensor.layout == torch.strided and tensor.untyped_storage().data_ptr()) or id(tensor)


def twin(tensor: torch.Tensor) -> torch.Tensor:
    """Another object with the same memory, which can stand for another variable."""
    with unrecorded():
        return tensor.detach()


def kind_test(code: str, tensor: torch.Tensor, aspect: Aspect) -> tuple[str, str]:
    """The test that a variable is like this tensor, and that in words."""
    with unrecorded():
        if aspect == "rank":
            return f"_aten.dim({code}) == {tensor.dim()}", f"has rank {tensor.dim()}"
        return f"{code}.dtype == {tensor.dtype}", f"is of {tensor.dtype}"


class Tensors:
    def __init__(self, tape: Tape, holdings: Holdings) -> None:
        self.tape, self.holdings = tape, holdings
        self.written = set(tape.lessons.written)
        self.asked: dict[Origin, tuple[SourceLine, bool]] = {}
        """The inputs whose rank or dtype the code has asked for, where, and whether that was in a test."""
        self.arguments: set[int] = set()
        """The identities of the tensors that a call, or the state, starts with."""
        self.may_be_others: set[int] = set()
        """Those of the tensors that are another one on some inputs, as `x.float()` is `x`."""
        self.outliving: set[int] = set()
        """The memory of those that a cached function has given, or that lie in one of `arrays`."""
        self.arrays: list[Any] = []
        """The model's arrays of NumPy's."""
        self.floats: dict[int, str] = {}
        """The parameter that each of some symbols stands for, by its identity."""
        self.devices: dict[int, tuple[torch.device, str]] = {}
        self.undo: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]] | None = None
        self._known: dict[int, Tracked] = {}
        self._varying: dict[int, torch.Tensor] = {}
        self._escaping: set[int] = set()
        self._sharing: dict[int, set[int]] = {}
        self._held: set[int] = set()
        self._of_constants: list[tuple[Assignment, Tracked]] = []
        self._foldable: list[tuple[Assignment, Tracked]] = []

    def __getitem__(self, tensor: torch.Tensor) -> Tracked:
        """One that the recording didn't see made is one of the model's own."""
        if id(tensor) not in self._known:
            if (other := self._varying.get(address := _address(tensor))) is not None and _address(
                other
            ) == address:
                message = "a tensor that depends on the inputs is wrapped anew, as `nn.Parameter` does"
                raise self.tape.refusal(message, "Go on with the tensor itself.")
            self._held.add(own := memory(tensor))
            self.track(Tracked(tensor, self.holdings.of_tensor(tensor), False, made_of=frozenset({own})))
        return self._known[id(tensor)]

    def track(self, tracked: Tracked) -> torch.Tensor:
        self._known[id(tracked.tensor)] = tracked
        if tracked.varies and memory(tracked.tensor) not in self._held:
            self._varying[_address(tracked.tensor)] = tracked.tensor
        return tracked.tensor

    def is_known(self, tensor: torch.Tensor) -> bool:
        return id(tensor) in self._known

    def standing_for(
        self, code: str, sample: torch.Tensor, like: Iterable[torch.Tensor] = ()
    ) -> torch.Tensor:
        """A variable that may hold any of the tensors that it is `like`."""
        known = [self[each] for each in like]
        with unrecorded():
            kinds: dict[Aspect, set[object]] = {
                "rank": {each.tensor.dim() for each in known},
                "dtype": {each.tensor.dtype for each in known},
            }
        self.may_escape(*(each.tensor for each in known))
        self.may_share(sample, *(each.tensor for each in known))
        origins = frozenset[Origin]().union(*(each.origins for each in known))
        unsure = frozenset(each for each in BOTH if len(kinds[each]) > 1).union(
            *(each.unsure for each in known)
        )
        self.may_be_others.add(id(made := twin(sample)))
        return self.track(Tracked(made, code, True, origins, unsure))

    def varies(self, tensor: torch.Tensor) -> bool:
        return self[tensor].varies or memory(tensor) in self.written

    def will_write(self, tensor: torch.Tensor) -> None:
        self[tensor]
        reached = self._sharing.get(own := memory(tensor), {own})
        if not reached.isdisjoint(self.outliving):
            message = "a call changes a tensor that a cached function or an array keeps for the next"
            raise Unrepeatable(message, self.tape.line, "Change a `clone()` of it, or keep it in the model.")
        self.written |= reached
        self.tape.lessons.written |= reached & self._held
        if self.undo is not None:
            with unrecorded():
                self.undo.append((tensor, tensor.data, tensor.detach().clone()))

    def roll_back(self, length: int) -> None:
        """Undo the writes that were made since `undo` had this length."""
        with unrecorded():
            while self.undo and len(self.undo) > length:
                tensor, data, values = self.undo.pop()
                tensor.data = data
                if not data.equal(values):
                    data.copy_(values)

    def may_escape(self, *tensors: torch.Tensor) -> None:
        """A caller may get these, or the code may write to them under another name."""
        self._escaping.update(map(memory, tensors))

    def may_share(self, *tensors: torch.Tensor) -> None:
        """On some inputs these are one tensor, so that a write to one changes the others."""
        groups = [self._sharing.setdefault(each, {each}) for each in map(memory, tensors)]
        whole = max(groups, key=len)
        for group in (each for each in groups if each is not whole):
            whole |= group
            self._sharing |= dict.fromkeys(group, whole)

    def becomes_state(self, tensor: torch.Tensor) -> None:
        """A later call may write to it there."""
        self.may_escape(tensor)
        self.tape.lessons.written |= self._sharing.get(own := memory(tensor), {own}) & self._held

    def is_own_constant(self, tensor: torch.Tensor) -> bool:
        """Whether this call computed it from the model's tensors alone, and has handed it to nobody."""
        is_computed = bool(self[tensor].made_of) and memory(tensor) not in self._held
        return is_computed and memory(tensor) not in self._escaping

    def may_fold(self, statement: Assignment, tracked: Tracked) -> None:
        self._foldable.append((statement, tracked))

    def may_be_computed_ahead(self, statement: Assignment, tracked: Tracked) -> None:
        """The executor makes `torch.zeros(3)` once for all calls, even if it is handed out and changed."""
        self._of_constants.append((statement, tracked))

    def fold(self) -> None:
        """Put its value in the place of what is computed from the model's tensors, as a normalised weight
        is.
        """
        for statement, tracked in self._foldable:
            is_settled = self.written.isdisjoint(tracked.made_of or ())
            if is_settled and memory(tracked.tensor) not in self._escaping:
                statement.constant = tracked.tensor
        for statement, tracked in self._of_constants:
            if memory(tracked.tensor) in self._escaping and memory(tracked.tensor) not in self.written:
                statement.code = f"_aten.clone({self.holdings.of_constant(tracked.tensor)})"

    def ask(self, tensor: torch.Tensor, aspect: Aspect) -> None:
        """Python is about to learn a rank or a dtype, so the file has to require it."""
        tracked, tape = self[tensor], self.tape
        if tape.is_muted:
            return
        if aspect in tracked.unsure:
            test, words = kind_test(tracked.code, tensor, aspect)
            tape.require(
                test, "decision", f"takes only inputs for which the tensor in {quoted(tape.line)} {words}"
            )
            return
        is_tested = bool(tracked.origins) and not tape.is_checking and is_test(tape.line)
        for origin in (each for each in tracked.origins if each[1] == aspect):
            if origin not in self.asked or (is_tested and not self.asked[origin][1]):
                self.asked[origin] = tape.line, is_tested

    def size(self, tensor: torch.Tensor, dim: Any) -> Any:
        """`dim` is a plain int."""
        with unrecorded():
            value = tensor.size(dim)
        if not self.varies(tensor):
            return value
        return symbol(self.tape, self.tape.computed(f"_aten.size({self[tensor].code}, {dim})"), value)

    def rank(self, tensor: torch.Tensor) -> int:
        self.ask(tensor, "rank")
        with unrecorded():
            return tensor.dim()

    def shape(self, tensor: torch.Tensor) -> torch.Size:
        return torch.Size([self.size(tensor, dim) for dim in range(self.rank(tensor))])

    def number(self, tensor: torch.Tensor, kind: type | None = None) -> Any:
        """The one element of a tensor, as an int, a float or a bool.

        Without a `kind`, its dtype says which.
        """
        with unrecorded():
            value = kind(tensor) if kind else tensor.item()
        if not self.varies(tensor):
            return value
        if not kind:
            self.ask(tensor, "dtype")
        code = self.tape.assign(f"{type(value).__name__}({self[tensor].code})").target
        return symbol(self.tape, code, value, from_values=True)


def is_test(line: SourceLine) -> bool:
    """Whether a line may choose between two ways by what it reads of a tensor."""
    text = linecache.getline(line.file, line.number)
    return any(word in text.partition("#")[0].split() for word in ("if", "elif", "while", "for"))


def running_instruction() -> str:
    """Its name, such as UNPACK_SEQUENCE for `a, b = ...`, which raises for any other number of items."""
    frame = next(calling_frames(), None)
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] if frame else ""
