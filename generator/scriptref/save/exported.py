"""The route to a `.pt2` file, through `torch.export`."""

import inspect
import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any, Literal

import torch
from torch import nn

from scriptref.backend import exporting
from scriptref.save.drafts import Blocked, DraftFile, at
from scriptref.save.expecting import Expectations
from scriptref.save.specialised import Specialiser, kept_state, line_of
from scriptref.save.specialiser.chance import global_states
from scriptref.save.specialiser.lessons import Unrepeatable
from scriptref.save.specialiser.program import VARIABLE, Assignment, FileGuard, SourceLine
from scriptref.save.specialiser.specialising import Specialised
from scriptref.save.specialiser.symbols import AS_TEXT
from scriptref.save.specialiser.tape import is_plumbing, is_torchs
from scriptref.usercode.calls import ModelCall
from scriptref.versions import release_key

Sizes = Literal["any", "from 2", "fixed"]
WAYS: dict[Sizes, str] = {
    "any": "exporting it",
    "from 2": "exporting it for sizes from 2",
    "fixed": "exporting it with fixed sizes",
}
"""The exporter takes a dynamic size to be at least 2, and the program doesn't check that."""
ONLY_DTYPES = "It takes only your example's dtypes."
_SYMBOL = r"\bs\d+"
_UNSEEN = {
    r"^\S+ is (?!None)\S+$": "whether it is given one tensor twice",
    r"\.requires_grad$": "whether a tensor requires a gradient",
    r"^_aten\.is_grad_enabled\(": "whether gradients are on",
    r"^_aten\.(stride|storage_offset)\(": "how a tensor lies in memory",
}
"""What an export answers once for all inputs, with no guard, by the code that a recording writes for it."""
_WITH_TENSORS = (
    "Compute it with tensors, as `torch.where` and `torch.cond` do, or save the model as TorchScript."
)


def _unseen_questions(written: Specialised) -> Iterator[tuple[str, SourceLine]]:
    for each in written.statements:
        code = each.code if isinstance(each, Assignment) else each.test
        yield from ((what, each.line) for pattern, what in _UNSEEN.items() if re.search(pattern, code))


def example_for(expectations: Expectations) -> ModelCall:
    """The user's first call, or one like it with fewer sizes of 1, which an export would fix."""
    first = expectations.series[0][0].call

    def ones(call: ModelCall) -> int:
        return sum(size == 1 for each in call.tensors for size in each.shape)

    def is_alike(call: ModelCall) -> bool:
        pairs = [
            pair
            for old, new in zip(first.tensors, call.tensors, strict=False)
            for pair in zip(old.shape, new.shape, strict=False)
        ]
        return (
            call.keywords.keys() == first.keywords.keys()
            and call.method == first.method
            and all(old in (new, 1) for old, new in pairs)
        )

    return min([first, *filter(is_alike, (each[0].call for each in expectations.series))], key=ones)


def require_one_forward(calls: tuple[ModelCall, ...]) -> None:
    if release_key(torch.__version__) < release_key(exporting.FIRST_RELEASE):
        raise Blocked(f"it needs torch {exporting.FIRST_RELEASE} or later, not {torch.__version__}")
    if len(names := list(dict.fromkeys(each.method for each in calls))) > 1:
        message = f"an exported program has one method, and both `{names[0]}` and `{names[1]}` are called"
        raise Blocked(message, fix="Save each method in a file of its own.")


@dataclass(frozen=True)
class Exporter:
    specialiser: Specialiser
    expectations: Expectations

    def draft(self, sizes: Sizes, file: Path) -> DraftFile:
        subject = self.specialiser.subject
        require_one_forward(subject.calls)
        guards = self._guards
        # A buffer keeps its dtype in an export, where Python's takes that of what it is given.
        reads_dtypes = (
            guards is None or self.expectations.has_state or any(".dtype" in each.test for each in guards)
        )
        for each in (each for each in guards or () if AS_TEXT in each.message and sizes != "fixed"):
            raise Blocked("the text of a dynamic size is its name", each.line.file, each.line.number)
        call = (example_for(self.expectations) if sizes == "any" else subject.calls[0]).copy()
        line = line_of(subject, call.method)
        with _explained(line), subject.step("exporting the model"), redirect_stderr(StringIO()):
            program = self._exported(call, sizes != "fixed")
            exporting.guard_inputs(program, reads_dtypes, least := 1 + (sizes == "from 2"))
            torch.export.save(program, str(file))
        if exporting.squeezes_by_values(program):
            for each in (
                each for each in guards or () if re.match(rf"_aten.dim\({VARIABLE}\d+\) ==", each.test)
            ):
                message = "an export can't tell a rank that depends on a tensor's values"
                raise Blocked(message, each.line.file, each.line.number, "Give `squeeze` a dimension.")
        names = list(inspect.signature(getattr(subject.model, call.method, subject.model)).parameters)
        limits = limits_of(program, call, names, reads_dtypes, least)
        return DraftFile(
            "export",
            file,
            (at(f"`{call.method}` is exported as the program's `forward`.", line.file, line.number),),
            tuple(at(each, line.file, line.number) for each in limits),
            may_refuse=True,
            rounds_otherwise=True,
            lacks=frozenset((call.method, each) for each in names if each not in call.keywords),
        )

    def _exported(self, call: ModelCall, is_dynamic: bool) -> Any:
        model = self.specialiser.subject.model
        is_plain = call.method == "forward" and isinstance(model, nn.Module)
        module = model if is_plain else exporting.ExportEntry(model, call.method)
        try:
            with module.register_forward_hook(lambda *parts: _plain(parts[2])):
                return exporting.export(module, call.arguments, call.keywords, is_dynamic)
        finally:
            self.specialiser.pristine.restore()

    @cached_property
    def _guards(self) -> list[FileGuard] | None:
        """Those of a recording, if one can be made. They show what an export fixes in silence.

        Raises `Blocked` for what Python draws, for `_UNSEEN`, and for state outside buffers.
        """
        specialiser, subject = self.specialiser, self.specialiser.subject
        try:
            written = specialiser.written(keeps_control=False, keeps_settings=False)
        except Blocked as blocked:
            if isinstance(blocked.__cause__, Unrepeatable):
                raise
            if not _leaves_a_mark(specialiser):
                return None
            message, file, number, fix = blocked.causes[0]
            ending = "so it isn't known whether an export would lose a call's state or its random numbers"
            raise Blocked(f"{message}, {ending}", file, number, fix) from None
        buffers = dict(subject.model.named_buffers()) if subject.modules else {}
        if lost := [each for each in kept_state(written) if each not in buffers]:
            line = written.methods[0].method.line
            message = f"an export doesn't keep `{lost[0]}`, which each call changes"
            raise Blocked(message, line.file, line.number, "Keep it in a buffer, or save it as TorchScript.")
        if any(_unseen_questions(written)):
            # With its branches kept, a question whose answer makes no difference is left out.
            with suppress(Blocked):
                written = specialiser.written(keeps_control=True, keeps_settings=False)
            for what, line in _unseen_questions(written):
                raise Blocked(
                    f"an export can't tell {what}", line.file, line.number, "Pass a flag or None to say so."
                )
        return [each for each in written.statements if isinstance(each, FileGuard)]


@contextmanager
def _explained(home: SourceLine) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        trace = traceback.extract_tb(error.__traceback__)
        frames = [each for each in trace if not (is_plumbing(each.filename) or is_torchs(each.filename))]
        place = (frames[-1].filename, frames[-1].lineno) if frames else (home.file, home.number)
        if "DataDependent" in type(error).__name__:
            message = "an export can't decide this, since it depends on a tensor's value"
            raise Blocked(message, *place, _WITH_TENSORS) from None
        raise Blocked(str(error).strip().partition("\n")[0] or type(error).__name__, *place) from None


def _leaves_a_mark(specialiser: Specialiser) -> bool:
    """Whether a call changes the model, or draws from Python's or NumPy's generator."""
    before, subject = global_states(), specialiser.subject
    try:
        with subject.step("running the model in Python"):
            subject.calls[0].copy().make(subject.model)
        return before != global_states() or specialiser.pristine.has_changed()
    finally:
        specialiser.pristine.restore()


def _plain(value: Any) -> Any:
    """Without the classes of a library, which a process that loads the file may lack."""
    if is_dataclass(value) and not isinstance(value, Mapping):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value


def limits_of(
    program: Any, call: ModelCall, names: list[str], has_dtypes: bool, least_size: int
) -> Iterator[str]:
    """The sizes and the other arguments that a program fixes or bounds."""
    inputs, letters = program.graph_signature.user_inputs, dict[str, str]()

    def letter(symbol: re.Match[str]) -> str:
        return letters.setdefault(symbol[0], chr(ord("a") + len(letters) % 26) * (1 + len(letters) // 26))

    for node in (each for each in program.graph.nodes if each.op == "placeholder" and each.name in inputs):
        if not isinstance(value := node.meta.get("val"), torch.Tensor):
            continue
        sizes = ", ".join(_size(each, program.range_constraints) for each in value.shape)
        yield f"It takes `{node.name}` only with the sizes [{re.sub(_SYMBOL, letter, sizes)}]."
    if letters:
        yield f"A letter there stands for any size from {least_size}."
    if has_dtypes:
        yield ONLY_DTYPES
    yield from (f"It takes only sizes for which `{each}`." for each in exporting.size_conditions(program))
    given = dict(zip(names, call.arguments, strict=False)) | dict(call.keywords)
    for name, value in given.items():
        if type(value) in (bool, int, float, str, type(None)):
            yield f"It takes `{name}` only as {value!r}."
    if absent := [f"`{each}`" for each in names if each not in given and each not in ("args", "kwargs")]:
        yield f"It takes the arguments of your first call, in the same way, and not {', '.join(absent)}."


def _size(size: Any, ranges: Mapping[Any, Any]) -> str:
    if isinstance(size, int) or not size.node.expr.free_symbols:
        return str(size)
    bounds = ranges.get(size.node.expr)
    lowest = f" from {bounds.lower}" if bounds and bounds.lower > 2 else ""
    highest = f" up to {bounds.upper}" if bounds and str(bounds.upper).isdigit() else ""
    return f"{size}{lowest}{highest}"
