"""Where one recording writes its statements, and what it does when Python needs a symbol's value."""

import linecache
import sys
import sysconfig
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

import torch

import scriptref
from scriptref.save.specialiser.lessons import Lessons, Site, Unwritable
from scriptref.save.specialiser.program import (
    VARIABLE,
    Assignment,
    Block,
    FileGuard,
    GuardKind,
    SourceLine,
)

ENTRANCE = "scriptref_interpret"
"""The builtin that an interpreted function calls in place of its body."""

_TORCH = Path(torch.__file__).parent
_PASSED_THROUGH = tuple(
    _TORCH / each
    for each in (
        "_tensor.py",
        "__init__.py",
        "nn/modules/container.py",
        "nn/modules/module.py",
        "_ops.py",
        "overrides.py",
    )
)
_RECORDING = f"{__package__}.recording"
"""Beyond its frames are those of whoever called `save`."""
_LONGEST_QUOTE = 70


@cache
def is_plumbing(file: str) -> bool:
    """Whether its code only hands a value on, so that the decision is its caller's."""
    path = Path(file)
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib")) and "site-packages" not in path.parts
    is_ours = path.is_relative_to(Path(scriptref.__file__).parent)
    return (
        is_standard
        or is_ours
        or file.startswith("<frozen")
        or "numpy" in path.parts
        or path in _PASSED_THROUGH
    )


@cache
def is_torchs(file: str) -> bool:
    return Path(file).is_relative_to(_TORCH)


def calling_frames() -> Iterator[FrameType]:
    """The frames of the model's code, the innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__") != _RECORDING:
        if not is_plumbing(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def quoted(line: SourceLine) -> str:
    text = linecache.getline(line.file, line.number).strip().rstrip(":")
    return f"`{text[:_LONGEST_QUOTE]}{'...' * (len(text) > _LONGEST_QUOTE)}`" if text else "the code"


class Tape:
    """Unless it `keeps_control`, every branch and loop is fixed. `forced` are its first choices."""

    def __init__(
        self, lessons: Lessons, home: SourceLine, keeps_control: bool, forced: Sequence[bool] = ()
    ) -> None:
        self.lessons, self.keeps_control, self._forced = lessons, keeps_control, forced
        self.top: Block = []
        self.block = self.top
        self.choices: list[bool] = []
        self.home = self.statement = home
        """`statement` is the one that is being interpreted."""
        self.is_open = True
        self.muted: dict[str, Any] | None = None
        """The scope of the running statement, if that only prints or raises."""
        self.is_checking = False
        """Inside the test of a statement that can only raise."""
        self.is_imagining = bool(forced)
        """On a way that the example doesn't take, so that its values are only samples."""
        self.handler: SourceLine | None = None
        """The innermost `try` around the running code that goes on after an error."""
        self.loops: list[Site] = []
        self.unhashed: SourceLine | None = None
        self.failure: Unwritable | None = None
        """Set when an operator raises on the example, as it might not on other inputs."""
        self._count = 0
        self._known: ChainMap[str, str] = ChainMap()

    @property
    def is_muted(self) -> bool:
        """Whether values decide nothing here.

        They do in any function of the model's that is called meanwhile.
        """
        if self.muted is None:
            return False
        own = (each for each in calling_frames() if not is_torchs(each.f_code.co_filename))
        return getattr(next(own, None), "f_globals", None) is self.muted

    @property
    def line(self) -> SourceLine:
        """The running line, outside torch if there is one."""
        for frame in calling_frames():
            if not is_torchs(file := frame.f_code.co_filename):
                is_interpreted = ENTRANCE in frame.f_code.co_names and self.statement.file == file
                return self.statement if is_interpreted else SourceLine(file, frame.f_lineno)
        return self.home

    def variable(self) -> str:
        self._count += 1
        return f"{VARIABLE}{self._count}"

    def assign(self, code: str, has_effect: bool = False, target: str | None = None) -> Assignment:
        statement = Assignment(self.variable() if target is None else target, code, self.line, has_effect)
        self.block.append(statement)
        return statement

    def computed(self, code: str) -> str:
        """A variable for an expression that gives the same each time."""
        if code not in self._known:
            self._known[code] = self.assign(code).target
        return self._known[code]

    def forget_sizes(self) -> None:
        for each in self._known.maps:
            each.clear()

    @contextmanager
    def aside(self) -> Iterator[Block]:
        """Write in a new block, which the caller may put in its place."""
        outer = self.block, self._known
        self.block, self._known = [], self._known.new_child()
        try:
            yield self.block
        finally:
            self.block, self._known = outer

    def require(self, test: str, kind: GuardKind, message: str, choice: int | None = None) -> None:
        if not self.is_muted and (key := f"require {test}") not in self._known:
            self._known[key] = test
            is_check = kind == "check" or (kind == "decision" and self.is_checking)
            kind = "check" if is_check and not self.handler else "decision" if is_check else kind
            self.block.append(FileGuard(test, kind, message, self.line, choice))

    def keep_errors_of(self, tensor: str) -> None:
        """Inside a `try`, an operator may be run only to see if it fails, and the compiler would drop it."""
        if self.handler:
            message = "has no `try`, so it raises where this one would catch an operator's error"
            self.block.append(FileGuard(f"_aten.numel({tensor}) >= 0", "handler", message, self.handler))

    def is_decided(self, test: str) -> bool:
        return f"require {test}" in self._known or f"require not {test}" in self._known

    def decide(self, test: str, value: bool) -> bool:
        """Take one way, and have the file raise where Python would take the other."""
        if self.is_muted:
            return value
        if self.is_decided(test):
            return f"require {test}" in self._known
        self.ask_to_interpret()
        choice = None
        if self.block is self.top and self.keeps_control and not self.is_checking:
            choice = len(self.choices)
            value = self._forced[choice] if choice < len(self._forced) else value
            self.choices.append(value)
        self.take_branch(test, value, "decision", choice)
        return value

    def take_branch(self, test: str, value: bool, kind: GuardKind, choice: int | None = None) -> None:
        message = f"takes only inputs for which {quoted(self.line)} decides as it did for the example"
        self.require(f"{'not ' * (not value)}{test}", kind, message, choice)

    def ask_to_interpret(self) -> None:
        """Next time, interpret the running function, and for a nested one, the function around it."""
        for frame in () if self.is_muted else calling_frames():
            if ENTRANCE in frame.f_code.co_names or ENTRANCE in frame.f_globals:
                return
            self.lessons.interpreted.add(frame.f_code)
            if "<locals>" not in frame.f_code.co_qualname:
                return

    def refusal(self, message: str, fix: str = "") -> Unwritable:
        return Unwritable(message, self.line, fix)
