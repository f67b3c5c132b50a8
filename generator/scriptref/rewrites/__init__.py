"""The rewrites of `--fix`.

A rewrite is one function, marked `@rewrite`, in the module of its subject. Given a fault, it yields each list
of edits that may mend it, the best first. It has to keep the meaning of the code for every input and
configuration. Whether it does mend the fault is found by trying. One spelling for another needs no function,
only a row in spellings.toml.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scriptref.diagnosis.faults import Fault
from scriptref.rewrites.editor.edits import Edit
from scriptref.rewrites.rules import (
    annotations,
    attributes,
    branches,
    calls,
    constants,
    containers,
    inheritance,
    loops,
    numbers,
    optionals,
    picking,
    python_only,
    settings,
    shapes,
    spellings,
)
from scriptref.rewrites.snippets import REWRITES
from scriptref.usercode.sources import is_installed

_IN_ORDER = (
    python_only,
    spellings,
    annotations,
    numbers,
    shapes,
    loops,
    constants,
    attributes,
    settings,
    containers,
    picking,
    inheritance,
    calls,
    optionals,
    branches,
)


@dataclass(frozen=True, slots=True)
class Proposal:
    rewrite: str
    edits: tuple[Edit, ...]


def proposals(fault: Fault) -> Iterator[Proposal]:
    """The rewrites that apply to a fault, and change only files that may be written."""
    for module in _IN_ORDER:
        for function in REWRITES[module.__name__]:
            for edits in function(fault):
                if edits and all(is_writable_file(edit.source.file) for edit in edits):
                    yield Proposal(function.__name__, tuple(edits))


def is_writable_file(file: str) -> bool:
    """Only the user's own files under the current folder are, wherever a link leads."""
    path = Path(file).resolve()
    return path.is_file() and path.is_relative_to(Path.cwd().resolve()) and not is_installed(str(path))
