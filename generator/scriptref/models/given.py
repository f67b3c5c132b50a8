"""From the paths that a user names to inspected models, with one host process for all of them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from scriptref.errors import InputError
from scriptref.isolation import host
from scriptref.models import releases
from scriptref.models.archive.container import read_head
from scriptref.models.archive.contents import Archive, read_archive
from scriptref.models.archive.other_formats import is_json
from scriptref.models.golden import Entry, HubModel, read_models_file
from scriptref.models.inspection import Extensions, Inspection
from scriptref.models.request import Request

StrPath = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class GivenModel:
    """A model as it was given. `name` is its key in a JSON file, and `path` is then `file#name`.

    `content` is an error if it can't be read. Golden entries and errors have no `inspection`.
    """

    path: str
    content: Archive | Entry | HubModel | InputError
    name: str | None = None
    inspection: Inspection | None = None


def read_models(paths: Iterable[StrPath]) -> list[GivenModel]:
    """The models in some files. One that can't be read doesn't stop the others."""
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    models = [model for path in paths for model in _read(os.fspath(path))]
    if not models:
        raise InputError("no model was given")
    return models


def _read(path: str) -> Iterator[GivenModel]:
    try:
        if not is_json(read_head(Path(path)), Path(path).suffix):
            yield GivenModel(path, read_archive(Path(path)))
            return
    except InputError as error:
        yield GivenModel(path, InputError(f"{path}: {error}"))
        return
    try:
        listed = read_models_file(Path(path))
    except InputError as error:
        yield GivenModel(path, error)
        return
    for name, content in listed.items():
        failed = isinstance(content, Entry) and content.error
        yield GivenModel(
            f"{path}#{name}",
            InputError(f"{path}#{name}: has no operators listed: {failed}") if failed else content,
            name,
        )


def inspect(
    models: list[GivenModel],
    extensions: Extensions,
    progress: host.Progress,
    allowed: frozenset[str] | None = None,
    advise: bool = False,
) -> list[GivenModel]:
    """The models, each with its inspection or its error. No host starts unless one of them needs torch."""
    wanted = {
        i: model.content for i, model in enumerate(models) if isinstance(model.content, Archive | HubModel)
    }
    if not wanted:
        return models
    request = Request(tuple(wanted.values()), extensions, allowed, advise)
    results = host.call(_inspect_in_host, request, progress, releases.preload)
    inspected = list(models)
    for index, result in zip(wanted, results, strict=True):
        model = models[index]
        if isinstance(result, InputError):
            inspected[index] = GivenModel(model.path, InputError(f"{model.path}: {result}"), model.name)
        else:
            inspected[index] = GivenModel(model.path, model.content, model.name, result)
    return inspected


def _inspect_in_host(request: Request, progress: host.Progress) -> list[Inspection | InputError]:
    from scriptref.models.inspector.jobs import inspect_models

    return inspect_models(request, progress)
