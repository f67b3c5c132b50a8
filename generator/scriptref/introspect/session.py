"""Make a host ready to probe: the user's code loaded, the tables read and the names found."""

import gc
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from scriptref import cache
from scriptref.errors import InputError
from scriptref.introspect import compat, eager, names, source_lines, users_code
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
    imports = [*settings.imports, *(name for name in settings.namespaces if not users_code.is_registry(name))]
    sources = _load_users_code(config, imports)
    tables = shipped_tables().on(torch.__version__)
    subjects = list(names.standard_library(tables)) if settings.stdlib else []
    for namespace in settings.namespaces:
        if not (members := list(names.users_namespace(namespace))):
            hint = (
                "; load what registers it, with `imports` or `libraries`"
                if users_code.is_registry(namespace)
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
    folders, libraries = config.settings.python_path, config.settings.libraries
    try:
        files = users_code.load(map(config.resolve, folders), map(config.resolve, libraries), imports)
    except InputError as error:
        raise InputError(f"{config.path}: {error}") from error
    return {file: cache.stamp(Path(file)) for file in sorted(files)}
