"""Make a host ready to probe: the user's code loaded, the tables read and the names found."""

import gc
import importlib
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from scriptref import cache
from scriptref.errors import InputError
from scriptref.introspect import compat, eager, names, source_lines
from scriptref.introspect.compiler import Compiler
from scriptref.introspect.names import Subject
from scriptref.introspect.samples import Samples
from scriptref.tables.config import Config
from scriptref.tables.rows import Tables, shipped_tables


@dataclass(frozen=True, slots=True)
class Session:
    """`sources` has a stamp for each file of the user's code, on which the results depend."""

    compiler: Compiler
    samples: Samples
    tables: Tables
    subjects: list[Subject]
    sources: dict[str, str]


@contextmanager
def session(config: Config) -> Iterator[Session]:
    """Probes run in a scratch folder, since some of them write files."""
    settings = config.settings
    compat.warm_up()
    source_lines.speed_up()
    imports = [*settings.imports, *(name for name in settings.namespaces if not names.is_registry(name))]
    sources = _load_users_code(config, imports)
    tables = shipped_tables().on(torch.__version__)
    subjects = list(names.standard_library(tables)) if settings.stdlib else []
    for namespace in settings.namespaces:
        if not (members := list(names.users_namespace(namespace))):
            hint = (
                "; load what registers it, with `imports` or `libraries`"
                if names.is_registry(namespace)
                else ""
            )
            raise InputError(f"{config.path}: at namespaces: {namespace} has no public names{hint}")
        subjects += members
    if not settings.stdlib:
        tables = tables.about({subject.name for subject in subjects})
    tables += config.tables.on(torch.__version__)
    compiler = Compiler(dict.fromkeys(imports))
    eager.stubs()
    # The collector would touch every object in every worker, and so copy their memory.
    gc.freeze()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        unique = list({subject.name: subject for subject in subjects}.values())
        yield Session(compiler, Samples(tables, compiler), tables, unique, sources)


def _load_users_code(config: Config, imports: list[str]) -> dict[str, str]:
    sys.path[:0] = [str(config.resolve(folder)) for folder in config.settings.python_path]
    sys.path[:] = [str(Path(folder).absolute()) for folder in sys.path]
    # Python trusts bytecode by whole seconds and size, so any that we left could hide a quick edit.
    sys.dont_write_bytecode = True
    before = set(sys.modules)
    for library in config.settings.libraries:
        try:
            torch.ops.load_library(str(config.resolve(library)))
        except OSError as error:
            raise InputError(
                f"{config.path}: at libraries: {library} can't be loaded: {error.__cause__ or error}"
            ) from error
    for name in imports:
        try:
            importlib.import_module(name)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            if isinstance(error, ModuleNotFoundError):
                cause += "; install it, or name its folder in `python_path`"
            raise InputError(f"{config.path}: {name} can't be imported: {cause}") from error
    modules = (
        vars(sys.modules[name])
        for name in set(sys.modules) - before
        if hasattr(sys.modules[name], "__dict__")
    )
    files = {file for module in modules if isinstance(file := module.get("__file__"), str)}
    return {file: cache.stamp(Path(file)) for file in sorted(files | torch.ops.loaded_libraries)}
