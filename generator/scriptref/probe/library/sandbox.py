"""Where a library's code is run on calls that we chose."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import torch

from scriptref.errors import InputError
from scriptref.isolation.confinement import Confined, confined
from scriptref.usercode.subjects import process_kept

if TYPE_CHECKING:
    from scriptref.probe.session import Session

A = TypeVar("A")
R = TypeVar("R")


@contextlib.contextmanager
def sandboxed() -> Iterator[list[str]]:
    """A block that starts in an empty folder, and leaves nothing for the next. It gives the refused deeds."""
    # The host's temporary folder is its own, and goes when it ends.
    scratch, dtype = Path(tempfile.gettempdir()), torch.get_default_dtype()
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        contextlib.chdir(folder),
        process_kept(),
        confined(scratch) as deeds,
    ):
        try:
            yield deeds
        finally:
            torch.set_default_dtype(dtype)


def sandboxed_job(job: Callable[[A, "Session"], R], item: A, session: "Session") -> R:
    """Do a job. If a library tries what it may not, the job is lost, with the reason."""
    if not session.packages:
        return job(item, session)
    with sandboxed() as deeds, contextlib.suppress(Confined):
        result = job(item, session)
    if deeds:
        raise InputError(f"it was stopped, since {deeds[0]}")
    return result
