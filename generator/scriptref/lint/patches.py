"""Showing and writing the changes to the user's files."""

import difflib
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from scriptref.errors import InputError
from scriptref.lint.requests import FileChange
from scriptref.lint.wording import shown_path


def unified_diff(changes: Iterable[FileChange]) -> bytes:
    """In each file's own encoding and line endings, so that `git apply` takes it."""
    lines = []
    for change in changes:
        name = os.fsencode(shown_path(str(change.path)))
        old, new = (data.splitlines(keepends=True) for data in (change.old, change.new))
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name):
            lines.append(
                line if line.endswith((b"\n", b"\r")) else line + b"\n\\ No newline at end of file\n"
            )
    return b"".join(lines)


def write_all(changes: Sequence[FileChange]) -> None:
    """Change every file, or none."""
    path = Path()
    try:
        with ExitStack() as staged, ExitStack() as undo:
            ready = []
            for change in changes:
                path = change.path.resolve()
                if path.read_bytes() != change.old:
                    raise InputError(
                        f"{shown_path(str(path))}: was edited while lint ran, so nothing was written"
                    )
                # Replacing a file would work even if it is read-only.
                path.open("r+b").close()
                ready.append(
                    (path, _beside(path, "new", change.new, staged), _beside(path, "old", change.old, staged))
                )
            for path, new, old in ready:
                undo.callback(old.replace, path)
                new.replace(path)
            undo.pop_all()
    except OSError as error:
        raise InputError(
            f"{shown_path(str(path))}: can't be written, so no file was: {error.strerror}"
        ) from error


def _beside(path: Path, kind: str, data: bytes, staged: ExitStack) -> Path:
    copy = path.with_name(f".{path.name}.{os.getpid()}.{kind}")
    staged.callback(copy.unlink, missing_ok=True)
    copy.write_bytes(data)
    shutil.copymode(path, copy)
    return copy
