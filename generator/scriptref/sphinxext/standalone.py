"""The reference as a Sphinx project of its own, built in a scratch folder."""

import gc
import html
import io
import multiprocessing
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import cast

from sphinx.application import Sphinx
from sphinx.jinja2glue import BuiltinTemplateLoader
from sphinx.util.docutils import docutils_namespace, patch_docutils
from sphinx.util.parallel import parallel_available

from scriptref.errors import InputError
from scriptref.files import scratch_folder
from scriptref.render.templating import Templates
from scriptref.sphinxext.domain import domain_of
from scriptref.sphinxext.extension import THEME
from scriptref.sphinxext.source import Source

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PROCESSES = min(os.cpu_count() or 1, 4)
_SETTINGS = {
    "extensions": ["scriptref.sphinxext", "sphinx.ext.githubpages"],
    "scriptref_pages": None,
    "html_theme": THEME,
    "html_copy_source": False,
    "html_use_index": False,
    "html_show_copyright": False,
    "smartquotes": False,
}


class SiteBuilder:
    """Everything that can be made ready without a catalog is, so that it can happen while torch is probed."""

    def __init__(self, scratch: Path, title: str, template_folders: list[Path]) -> None:
        self._title = title
        self._templates = Templates(template_folders)
        self._warnings = io.StringIO()
        (scratch / "source").mkdir()
        self._app = Sphinx(
            srcdir=scratch / "source",
            confdir=None,
            outdir=scratch / "html",
            doctreedir=scratch / "doctrees",
            buildername="html",
            confoverrides={**_SETTINGS, "project": title, "html_title": html.escape(title)},
            status=None,
            parallel=_PROCESSES,
            warning=self._warnings,
        )
        # Each process that writes pages would otherwise compile the theme for itself.
        theme = cast(BuiltinTemplateLoader, self._app.builder.templates).environment
        for name in ("page.html", "base.html", "search.html"):
            theme.get_template(name)

    def build(self, data: bytes, origin: str) -> dict[str, bytes]:
        """The files of the site for a catalog's JSON."""
        source = Source(
            lambda: data, origin, lambda: self._templates, self._title, PurePosixPath(), _PROCESSES
        )
        domain_of(self._app.env).attach(source, self._app.builder)
        self._app.build()
        if warnings := _COLOUR.sub("", self._warnings.getvalue()).strip():
            first = warnings.splitlines()[0].removeprefix(f"{self._app.srcdir}{os.sep}")
            raise InputError(f"the templates gave a page that Sphinx refuses: {first}")
        out = Path(self._app.outdir)
        paths = sorted(path for path in out.rglob("*") if path.is_file() and path.name != ".buildinfo")
        return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}


@contextmanager
def open_site(title: str, template_folders: list[Path]) -> Iterator[SiteBuilder]:
    # The collector would walk the catalog again and again, and copy it into every forked process.
    gc.disable()
    with ExitStack() as stack, patch_docutils(), docutils_namespace():
        stack.callback(gc.enable)
        scratch = stack.enter_context(scratch_folder())
        stack.enter_context(_no_orphans())
        yield SiteBuilder(scratch, title, template_folders)


@contextmanager
def _no_orphans() -> Iterator[None]:
    """A process that Sphinx forked waits for ever to hand its result to a build that has been stopped."""
    parent = os.getpid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if parallel_available:
        os.register_at_fork(after_in_child=lambda: threading.Thread(target=watch, daemon=True).start())
    try:
        yield
    finally:
        for child in multiprocessing.active_children():
            child.kill()
