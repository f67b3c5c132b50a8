"""Load the modules and libraries that register a user's operators."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path

import torch

from scriptref.errors import InputError


def is_registry(namespace: str) -> bool:
    """Whether a namespace is filled by loading a library, and can't be imported."""
    return namespace.startswith(("torch.ops.", "torch.classes."))


def load(folders: Iterable[str | Path], libraries: Iterable[str | Path], modules: Iterable[str]) -> set[str]:
    """Load them, looking for modules in `folders` first. Returns every file that this read."""
    sys.path[:] = [str(Path(folder).absolute()) for folder in (*folders, *sys.path)]
    # Python trusts bytecode by whole seconds and size, so any that we left could hide a quick edit.
    sys.dont_write_bytecode = True
    before = set(sys.modules)
    for library in libraries:
        try:
            torch.ops.load_library(str(library))
        except OSError as error:
            raise InputError(f"{library}: can't be loaded: {error.__cause__ or error}") from error
    for name in modules:
        if not is_registry(name):
            _import(name)
    new = (getattr(sys.modules[name], "__dict__", {}) for name in set(sys.modules) - before)
    files = {file for module in new if isinstance(file := module.get("__file__"), str)}
    return files | torch.ops.loaded_libraries


def _import(name: str) -> None:
    try:
        importlib.import_module(name)
    except (Exception, SystemExit) as error:
        hint = "; install it, or name its folder in `python_path`" * isinstance(error, ModuleNotFoundError)
        raise InputError(f"{name} can't be imported: {type(error).__name__}: {error}{hint}") from error
