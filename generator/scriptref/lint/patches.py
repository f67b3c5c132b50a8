"""The changes to the user's files: as a patch, and written all or not at all."""

import difflib
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from scriptref.errors import InputError
from scriptref.lint.requests import FileChange
from scriptref.text import shown_path


def unified_diff(changes: Iterable[FileChange]) -> bytes:
    """In each file's own encoding and line endings, so that `git apply` and `patch -p1` take it."""
    lines = []
    for change in changes:
        # Neither follows a link or a `..`. Only a tab tells `patch` where a name with a space ends.
        name = os.fsencode(shown_path(str(change.path.resolve())))
        name += b"\t" * (b" " in name)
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
    old, new = path.stat(), copy.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        os.chown(copy, old.st_uid, old.st_gid)
    shutil.copymode(path, copy)
    return copy
