"""From the paths that a user names to inspected models, with one host process for all of them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from scriptref import host
from scriptref.errors import InputError
from scriptref.validate import releases
from scriptref.validate.archive import Archive, read_archive
from scriptref.validate.container import read_head
from scriptref.validate.golden import Entry, Reference, read_models_file
from scriptref.validate.inspection import Extensions, Inspection
from scriptref.validate.kinds import is_json

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Model:
    """A model as it was given. `name` is its key in a JSON file, and `path` is then `file#name`.

    `content` is an error if it can't be read. Golden entries and errors have no `inspection`.
    """

    path: str
    content: Archive | Entry | Reference | InputError
    name: str | None = None
    inspection: Inspection | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """Sites are wanted for the operators outside `allowed`. `advise` asks what a trace would record."""

    models: tuple[Archive | Reference, ...]
    extensions: Extensions
    allowed: frozenset[str] | None
    advise: bool


def read_models(paths: Iterable[StrPath]) -> list[Model]:
    """The models in some files. One that can't be read doesn't stop the others."""
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    models = [model for path in paths for model in _read(os.fspath(path))]
    if not models:
        raise InputError("no model was given")
    return models


def _read(path: str) -> Iterator[Model]:
    try:
        if not is_json(read_head(Path(path)), Path(path).suffix):
            yield Model(path, read_archive(Path(path)))
            return
    except InputError as error:
        yield Model(path, InputError(f"{path}: {error}"))
        return
    try:
        listed = read_models_file(Path(path))
    except InputError as error:
        yield Model(path, error)
        return
    for name, content in listed.items():
        failed = isinstance(content, Entry) and content.error
        yield Model(
            f"{path}#{name}",
            InputError(f"{path}#{name}: has no operators listed: {failed}") if failed else content,
            name,
        )


def inspect(
    models: list[Model],
    extensions: Extensions,
    progress: host.Progress,
    allowed: frozenset[str] | None = None,
    advise: bool = False,
) -> list[Model]:
    """The models, each with its inspection or its error. No host starts unless one of them needs torch."""
    wanted = {
        i: model.content for i, model in enumerate(models) if isinstance(model.content, Archive | Reference)
    }
    if not wanted:
        return models
    request = Request(tuple(wanted.values()), extensions, allowed, advise)
    results = host.call(
        "scriptref.introspect.saved_models:inspect_models", request, progress, releases.preload
    )
    inspected = list(models)
    for index, result in zip(wanted, results, strict=True):
        model = models[index]
        if isinstance(result, InputError):
            inspected[index] = Model(model.path, InputError(f"{model.path}: {result}"), model.name)
        else:
            inspected[index] = Model(model.path, model.content, model.name, result)
    return inspected
