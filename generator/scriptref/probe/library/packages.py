"""The packages that a configuration names: their modules, files, versions and their APIs' aliases."""

import importlib.metadata
import os
import pkgutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from scriptref.isolation import dependencies
from scriptref.isolation.confinement import Confined
from scriptref.isolation.serving import step
from scriptref.probe.library.sandbox import sandboxed
from scriptref.probe.names import Subject, matches

_NO_LIBRARY = ("test", "tests", "testing", "conftest", "setup")


def packages_of(modules: Iterable[str]) -> dict[str, list[Path]]:
    """The folders, or else the file, of each top-level package that isn't torch's or Python's."""
    tops = {name.partition(".")[0] for name in modules} - {"torch", *sys.stdlib_module_names}
    found = {name: vars(sys.modules[name]) for name in sorted(tops)}
    return {
        name: [Path(each) for each in names.get("__path__") or filter(None, [names.get("__file__")])]
        for name, names in found.items()
    }


def submodules(package: str, excluded: Collection[str], seconds: float, notes: list[str]) -> Iterator[str]:
    """Import the public modules below a package. One that can't be is left out, with a line in `notes`."""
    for each in pkgutil.iter_modules(getattr(sys.modules[package], "__path__", [])):
        name = f"{package}.{each.name}"
        if each.name.startswith(("_", "test_")) or each.name in _NO_LIBRARY or matches(name, excluded):
            continue
        try:
            # Nobody named this one, and it may be a program.
            with step(f"importing {name}", seconds), sandboxed():
                module = importlib.import_module(name)
        except (Exception, SystemExit, Confined) as error:
            notes.append(f"{name} is left out, since it can't be imported: {type(error).__name__}: {error}")
            continue
        # A package may have a function with the name of the module that defines it.
        if getattr(sys.modules[package], each.name, None) is module:
            yield name
            yield from submodules(name, excluded, seconds, notes)


def watch_files(paths: Iterable[Path]) -> None:
    """C code may read any file of its package, and Python doesn't see that."""
    for path in paths:
        for folder, folders, files in os.walk(path):
            folders[:] = [each for each in folders if each != "__pycache__" and not each.startswith(".")]
            dependencies.note_listing(folder)
            for name in files:
                dependencies.note_file(Path(folder, name))


def version_of(package: str) -> str | None:
    with suppress(Exception):
        if isinstance(version := getattr(sys.modules[package], "__version__", None), str):
            return str(version)
    with suppress(importlib.metadata.PackageNotFoundError, KeyError):
        return importlib.metadata.version(package)
    return None


def aliases_of(subject: Subject, subjects: dict[str, Subject]) -> tuple[str, ...]:
    """Its names in the module that defines it, and in the packages above that."""
    if owner := subject.receiver and subjects.get(subject.namespace):
        return tuple(f"{each}.{subject.attribute}" for each in aliases_of(owner, subjects))
    value = subject.value
    parts = str(getattr(value, "__module__", "")).split(".") if callable(value) else []
    homes = [".".join(parts[:count]) for count in range(len(parts), 0, -1)] if parts[:1] != ["torch"] else []
    names = [
        f"{home}.{attribute}"
        for home in homes
        for attribute in (subject.attribute, str(getattr(value, "__name__", "")))
        if getattr(sys.modules.get(home), "__dict__", {}).get(attribute) is value
    ]
    return tuple(each for each in dict.fromkeys([*names, *subject.also]) if each not in subjects)
