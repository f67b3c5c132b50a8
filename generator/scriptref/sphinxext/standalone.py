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
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import cast

import sphinx.builders
from jinja2 import TemplateNotFound
from sphinx.application import Sphinx
from sphinx.errors import SphinxError
from sphinx.jinja2glue import BuiltinTemplateLoader
from sphinx.util.docutils import docutils_namespace, patch_docutils
from sphinx.util.parallel import parallel_available

from scriptref.errors import InputError
from scriptref.files import DISK_FULL, scratch_folder
from scriptref.isolation.workers import start_method
from scriptref.render.templating import Templates
from scriptref.sphinxext.domain import domain_of
from scriptref.sphinxext.extension import THEME
from scriptref.sphinxext.source import Source

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MAX_PROCESSES = 4
_THEME_TEMPLATES = (
    *("page.html", "base.html", "search.html", "partials/icons.html", "partials/_head_css_variables.html"),
    *(f"{theme}components/{name}-this-page.html" for theme in ("", "basic-ng/") for name in ("view", "edit")),
    *(f"sidebar/{name}.html" for name in ("brand", "search", "navigation", "scroll-start", "scroll-end")),
)
_SETTINGS = {
    "extensions": ["myst_parser", "scriptref.sphinxext", "sphinx.ext.githubpages"],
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
        self._processes = min(os.cpu_count() or 1, _MAX_PROCESSES) if _may_fork() else 1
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
            parallel=self._processes,
            warning=self._warnings,
        )
        # Each process that writes pages would otherwise compile the theme for itself.
        theme = cast(BuiltinTemplateLoader, self._app.builder.templates).environment
        for name in _THEME_TEMPLATES:
            with suppress(TemplateNotFound):
                theme.get_template(name)

    def build(self, data: bytes, origin: str) -> dict[str, bytes]:
        """The files of the site for a catalog's JSON."""
        source = Source(
            lambda: data, origin, lambda: self._templates, self._title, PurePosixPath(), self._processes
        )
        try:
            domain_of(self._app.env).attach(source, self._app.builder)
        except InputError as error:
            # The folder is a scratch one, so `scratch_folder` should be the one to name it.
            if isinstance(error.__cause__, OSError) and error.__cause__.errno in DISK_FULL:
                raise error.__cause__ from None
            raise
        self._app.build()
        if warnings := _COLOUR.sub("", self._warnings.getvalue()).strip():
            _raise_if_full(warnings)
            first = warnings.splitlines()[0].removeprefix(f"{self._app.srcdir}{os.sep}")
            raise InputError(f"the templates gave a page that Sphinx refuses: {first}")
        out = Path(self._app.outdir)
        paths = sorted(path for path in out.rglob("*") if path.is_file() and path.name != ".buildinfo")
        return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}


@contextmanager
def open_site(title: str, template_folders: list[Path]) -> Iterator[SiteBuilder]:
    # The collector would walk the catalog again and again, and copy it into every forked process.
    # Frozen afterwards, it isn't walked at exit either.
    gc.disable()
    with ExitStack() as stack, patch_docutils(), docutils_namespace():
        stack.callback(gc.enable)
        stack.callback(gc.freeze)
        scratch = stack.enter_context(scratch_folder())
        stack.enter_context(_no_orphans())
        stack.enter_context(_one_batch_for_each_process())
        stack.enter_context(_full_disk_as_itself())
        yield SiteBuilder(scratch, title, template_folders)


def _may_fork() -> bool:
    """Sphinx has no other way to work in parallel."""
    return parallel_available and start_method() == "fork"


@contextmanager
def _one_batch_for_each_process() -> Iterator[None]:
    """Sphinx forks for every dozen pages, which is slow. Pages are dealt in turn, as the long ones adjoin."""
    names = vars(sphinx.builders)
    original = names.get("make_chunks")
    names["make_chunks"] = lambda pages, count: [pages[at::count] for at in range(min(count, len(pages)))]
    try:
        yield
    finally:
        names["make_chunks"] = original


@contextmanager
def _full_disk_as_itself() -> Iterator[None]:
    """Sphinx wraps an OSError, or makes a warning of it, or passes on only its text from another process."""
    try:
        yield
    except SphinxError as error:
        _raise_if_full(str(error))
        raise


def _raise_if_full(message: str) -> None:
    for code in DISK_FULL:
        if os.strerror(code) in message:
            raise OSError(code, os.strerror(code))


@contextmanager
def _no_orphans() -> Iterator[None]:
    """A process that Sphinx forked waits for ever to hand its result to a build that has been stopped."""
    parent = os.getpid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if _may_fork():
        os.register_at_fork(after_in_child=lambda: threading.Thread(target=watch, daemon=True).start())
    try:
        yield
    finally:
        for child in multiprocessing.active_children():
            child.kill()
