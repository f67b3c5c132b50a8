"""Printing. Text from tables, models and torch never reaches the terminal as control codes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from scriptref.host import Progress, no_progress
from scriptref.text import inert


def say(text: str) -> None:
    """Print a result."""
    print(inert(text))


def warn(text: str) -> None:
    """Print something that isn't a result."""
    print(inert(text), file=sys.stderr)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A progress bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import console, progress

    columns = (progress.SpinnerColumn(), label, progress.BarColumn(), progress.TaskProgressColumn())
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
