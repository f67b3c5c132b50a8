"""Make a process ready to probe: the user's code loaded, the tables read and the names found."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch

from scriptref.backend import compat
from scriptref.config.library_rows import ModuleRow, OperatorFormRow
from scriptref.config.settings import Config
from scriptref.config.tables import Tables, shipped_tables
from scriptref.config.targets import readings_to_measure
from scriptref.errors import InputError
from scriptref.isolation import dependencies
from scriptref.isolation.serving import step
from scriptref.probe import eager, names, shortcuts, users_code
from scriptref.probe.compiler import Compiler
from scriptref.probe.names import Subject
from scriptref.probe.readings import Reader
from scriptref.probe.samples import Samples


@dataclass(frozen=True)
class Session:
    """What every job of a worker is given."""

    compiler: Compiler
    samples: Samples
    tables: Tables
    subjects: dict[str, Subject]
    reader: Reader

    @cached_property
    def module_rows(self) -> dict[str, ModuleRow]:
        return {row.name: row for row in self.tables.modules}

    @cached_property
    def operator_forms(self) -> dict[str, OperatorFormRow]:
        return {row.method: row for row in self.tables.operator_forms}

    @cached_property
    def described(self) -> set[str]:
        """The APIs whose calls a table gives, so that none need be guessed."""
        return {row.api for row in self.tables.forms if not (row.limit or row.argument)}

    @cached_property
    def passed_over(self) -> set[str]:
        """Keywords that no API is asked about, since one rule speaks for all."""
        return {keyword for row in self.tables.rules for keyword in row.keywords}


def open_session(config: Config) -> Session:
    settings = config.settings
    # Before files are watched, since an edit of an allowlist calls for no new probes.
    reader = Reader(readings_to_measure(config))
    compat.warm_up()
    shortcuts.take()
    tables = shipped_tables().on(torch.__version__)
    subjects = list(names.standard_library(tables)) if settings.stdlib else []
    eager.stubs()
    imports = [*settings.imports, *(name for name in settings.namespaces if not users_code.is_registry(name))]
    if imports or settings.libraries or config.tables != Tables():
        dependencies.watch()
    try:
        folders, libraries = (
            map(config.resolve, settings.python_path),
            map(config.resolve, settings.libraries),
        )
        users_code.load(folders, libraries, imports, settings.import_timeout)
        subjects += _users_subjects(config)
    except InputError as error:
        raise InputError(f"{config.path}: {error}") from error
    # A method can't be probed without building its class.
    excluded = [*settings.exclude, *(f"{each}.*" for each in settings.exclude)]
    subjects = [each for each in subjects if not names.matches(each.name, excluded)]
    if not settings.stdlib:
        tables = tables.about({subject.name for subject in subjects})
    tables += config.tables.on(torch.__version__)
    tables = tables.excluding(excluded)
    # A function with a row in the modules table, such as `weight_norm`, is judged by the module it makes.
    built = {row.name for row in tables.modules}
    by_name = {each.name: replace(each, kind="module") if each.name in built else each for each in subjects}
    compiler = Compiler(dict.fromkeys(imports))
    # The collector would touch every object in every worker, and so copy their memory.
    gc.freeze()
    return Session(compiler, Samples(tables, compiler), tables, by_name, reader)


def _users_subjects(config: Config) -> Iterator[Subject]:
    for namespace in config.settings.namespaces:
        with step(f"reading the names in {namespace}", config.settings.import_timeout):
            members = list(names.users_namespace(namespace, config.settings.exclude))
        if not members:
            hint = "; load what registers it, with `imports` or `libraries`" * users_code.is_registry(
                namespace
            )
            raise InputError(f"at namespaces: {namespace} has no public names{hint}")
        yield from members
