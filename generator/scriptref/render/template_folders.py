"""Where the templates are. Finding out costs no Jinja import, which an unchanged rebuild does without."""

import os
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path

from scriptref import cache
from scriptref.config.settings import Config
from scriptref.errors import InputError

STOCK = Path(str(files("scriptref_templates").joinpath("api.html"))).parent


def template_folders(config: Config) -> list[Path]:
    """The folders of a configuration's own templates."""
    folders = [Path(os.path.normpath(config.resolve(name))) for name in config.settings.templates]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{config.path}: at templates: there is no folder {folder}")
    return folders


def template_stamps(folders: Sequence[Path]) -> list[tuple[str, str]]:
    """Something that changes when any template in `folders`, or a stock one, does."""
    return [(str(path), cache.stamp(path)) for folder in (*folders, STOCK) for path in _files(folder, ())]


def _files(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links to folders are followed, as Jinja follows them, but not in a circle."""
    if (real := folder.resolve()) not in above:
        for path in sorted(folder.iterdir()):
            yield from _files(path, (*above, real)) if path.is_dir() else [path]
