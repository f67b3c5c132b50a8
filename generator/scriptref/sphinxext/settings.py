"""The extension's settings in conf.py."""

from functools import partial
from pathlib import Path, PurePosixPath
from types import NoneType

from sphinx.application import Sphinx
from sphinx.util import logging

from scriptref import pipeline
from scriptref.config.settings import Config, config_from, load_config
from scriptref.errors import InputError
from scriptref.files import read_text
from scriptref.render.template_folders import template_folders
from scriptref.render.templating import Templates
from scriptref.sphinxext.source import Source
from scriptref.text import inert

logger = logging.getLogger(__name__)

_PATH = (str, type(Path()), NoneType)
_SETTINGS: dict[str, tuple[object, tuple[type, ...]]] = {
    "scriptref_config": (None, (*_PATH, dict)),
    "scriptref_catalog": (None, _PATH),
    "scriptref_pages": ("reference", (str, NoneType)),
    "scriptref_badges": (False, (bool,)),
    "scriptref_baseline": (None, _PATH),
}


def declare(app: Sphinx) -> None:
    # The domain notices when what the other settings lead to has changed.
    for name, (default, types) in _SETTINGS.items():
        app.add_config_value(name, default, "env" if name == "scriptref_badges" else "", types)


def check(app: Sphinx) -> None:
    """Refuse bad settings, and keep Sphinx from reading page templates as documents."""
    conf = Path(app.confdir) / "conf.py"
    for name, (_, types) in _SETTINGS.items():
        if not isinstance(app.config[name], types):
            raise InputError(f"{conf}: at {name}: can't be of type {type(app.config[name]).__name__}")
    folders = template_folders(_config(app.config.scriptref_config, conf))
    inside = [folder.relative_to(app.srcdir).as_posix() for folder in folders if app.srcdir in folder.parents]
    app.config.exclude_patterns = [*app.config.exclude_patterns, *inside]


def source_from(app: Sphinx) -> Source:
    conf = Path(app.confdir) / "conf.py"
    config = _config(app.config.scriptref_config, conf)
    catalog = app.config.scriptref_catalog
    path = conf.parent / catalog if catalog else None
    return Source(
        load=(lambda: read_text(path).encode()) if path else partial(_generate, config),
        origin=str(path or "catalog"),
        templates=partial(Templates, template_folders(config)),
        title=config.settings.title,
        folder=_folder(app.config.scriptref_pages, conf),
        processes=app.parallel,
    )


def _config(value: str | Path | dict[str, object] | None, conf: Path) -> Config:
    if isinstance(value, dict):
        return config_from(value, conf, "scriptref_config")
    return load_config(conf.parent / value if value else None, conf.parent)


def _folder(value: str | None, conf: Path) -> PurePosixPath | None:
    if not value:
        return None
    folder = PurePosixPath(value)
    if folder.is_absolute() or ".." in folder.parts:
        raise InputError(f"{conf}: at scriptref_pages: {value!r} is not a folder inside the source folder")
    return folder


def _generate(config: Config) -> bytes:
    logger.info("scriptref: getting the catalog of the installed torch")
    generated = pipeline.generate(config)
    for notice in generated.notices:
        if notice.fails:
            logger.warning("%s", inert(notice.message), type="scriptref", subtype="table")
        else:
            logger.info("scriptref: %s", inert(notice.message))
    return generated.data
