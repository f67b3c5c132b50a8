"""A MyST parser for the generated pages, which leaves a project's other Markdown alone."""

import glob
import posixpath
import re
from pathlib import Path, PurePosixPath

from sphinx.application import Sphinx
from sphinx.util.matching import get_matching_files

from scriptref.errors import InputError
from scriptref.render.publish import owned_files

_TOCTREE_LINE = re.compile(r"^[ \t]*(?:.*<)?([^\s<>]+?)(?:\.md)?>?[ \t]*$", re.MULTILINE)


def enable(app: Sphinx) -> None:
    """Use the project's own MyST parser, such as myst_nb's, if it has one."""
    if "myst_enable_extensions" in app.config:
        return
    if any("markdown" in parser.supported for parser in app.registry.get_source_parsers().values()):
        if app.config.scriptref_pages:
            raise InputError(
                f"{Path(app.confdir) / 'conf.py'}: at extensions: the generated pages are MyST, and another "
                "parser reads Markdown here; use myst_parser, or set scriptref_pages = None"
            )
        return
    app.setup_extension("myst_parser")
    if ".md" not in app.config.source_suffix:
        app.config.exclude_patterns = [*app.config.exclude_patterns, *map(glob.escape, _strays(app))]


def _strays(app: Sphinx) -> list[str]:
    """The Markdown files that no toctree names, and that don't use this extension."""
    source, config = Path(app.srcdir), app.config
    if (source / f"{config.root_doc}.md").is_file():
        return []
    files = list(get_matching_files(source, config.include_patterns, config.exclude_patterns))
    generated = f"{PurePosixPath(config.scriptref_pages)}/" if config.scriptref_pages else None
    owned = owned_files(source / generated) if generated else ()
    strays = {name for name in files if name.endswith(".md")} - {
        str(PurePosixPath(f"{generated}{name}")) for name in owned
    }
    if not strays:
        return []

    def text(name: str) -> str:
        return (source / name).read_text(encoding="utf-8", errors="replace")

    documents = [name for name in files if name.endswith(tuple(config.source_suffix))]
    documents += [name for name in sorted(strays) if "{scriptref:" in text(name)]
    for document in documents:
        strays.discard(document)
        folder = PurePosixPath("/", document).parent
        named = {
            f"{posixpath.normpath(folder / line)[1:]}.md" for line in _TOCTREE_LINE.findall(text(document))
        }
        documents += named & strays
        strays -= named
    return sorted(strays)
