"""The saved models in a folder."""

import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from scriptref.errors import InputError
from scriptref.models.archive.container import read_head

SUFFIXES = (".pt", ".pth", ".ptl", ".jit", ".torchscript")
_FIRST_RECORD = re.compile(rb"PK\x03\x04.{26}[^/]+/(data/\d|data\.pkl|code/|\.data/|version)", re.DOTALL)


def models_in(folder: str) -> list[str]:
    """The files under `folder` that are named as models are, or are one. Hidden names are left out."""
    found = [path for path in _files(folder) if path.lower().endswith(SUFFIXES) or _is_model(path)]
    if found:
        return found
    if Path(folder, "config.json").exists():
        raise InputError(
            "is a folder with no saved TorchScript model; to trace a Hugging Face folder, "
            "give it as a model_id in a reference-models file to scriptref ops"
        )
    raise InputError(f"is a folder with no saved model in it ({', '.join(SUFFIXES)})")


def _files(folder: str) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise InputError(f"{error.filename} can't be read: {error.strerror}")

    seen = set()
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (str(Path(parent, name)) for name in sorted(files) if not name.startswith("."))


def _is_model(path: str) -> bool:
    """A damaged archive of torch's counts, so that it is reported."""
    if not Path(path).is_file():
        return False
    try:
        with zipfile.ZipFile(path) as file:
            return any(name.partition("/")[2] == "constants.pkl" for name in file.namelist())
    except (zipfile.BadZipFile, ValueError, RuntimeError):
        return bool(_FIRST_RECORD.match(read_head(Path(path))))
    except OSError:
        return False
