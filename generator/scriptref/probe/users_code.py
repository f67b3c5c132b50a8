"""Load the modules and libraries that register a user's operators."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path

import torch

from scriptref.backend import threads
from scriptref.catalog.records import CUSTOM_PREFIXES
from scriptref.errors import InputError
from scriptref.isolation import dependencies
from scriptref.isolation.serving import step


def is_registry(namespace: str) -> bool:
    """Whether a namespace is filled by loading a library, and can't be imported."""
    return namespace.startswith(CUSTOM_PREFIXES)


def load(
    folders: Iterable[str | Path], libraries: Iterable[str | Path], modules: Iterable[str], seconds: float
) -> None:
    """Load them, looking for modules in `folders` first. Each may take `seconds`."""
    sys.path[:] = [str(Path(folder).absolute()) for folder in (*folders, *sys.path)]
    # Python trusts bytecode by whole seconds and size, so any that we left could hide a quick edit.
    sys.dont_write_bytecode = True
    threads.keep_to_one()
    for library in libraries:
        dependencies.note_file(library)
        try:
            with step(f"loading {library}", seconds):
                torch.ops.load_library(str(library))
        except OSError as error:
            raise InputError(f"{library}: can't be loaded: {error.__cause__ or error}") from error
    for name in modules:
        if not is_registry(name):
            with step(f"importing {name}", seconds):
                _import(name)
    threads.keep_to_one()


def _import(name: str) -> None:
    try:
        importlib.import_module(name)
    except (Exception, SystemExit) as error:
        hint = "; install it, or name its folder in `python_path`" * isinstance(error, ModuleNotFoundError)
        raise InputError(f"{name} can't be imported: {type(error).__name__}: {error}{hint}") from error
