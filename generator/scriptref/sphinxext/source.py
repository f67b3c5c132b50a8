"""Where a build's reference comes from. Nothing is loaded until a page needs it."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from sphinx.util import logging

from scriptref import cache
from scriptref.catalog import loads
from scriptref.errors import InputError
from scriptref.render.layout import template_stamps
from scriptref.render.reference import Reference
from scriptref.render.templating import Templates
from scriptref.text import inert

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """`load` gives the catalog's JSON, which errors call `origin`. Pages, if any, go into `folder`."""

    load: Callable[[], bytes]
    origin: str
    templates: Callable[[], Templates]
    title: str
    folder: PurePosixPath | None

    @cached_property
    def data(self) -> bytes:
        return self.load()

    @cached_property
    def reference(self) -> Reference:
        return Reference(loads(self.data, self.origin), self.templates(), self.title)

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever what is rendered might."""
        stamps = template_stamps(self.reference.book.templates.folders)
        return cache.key(hashlib.sha256(self.data).hexdigest(), stamps, self.title, str(self.folder))

    def docname(self, page: str) -> str | None:
        """What Sphinx calls a page of the reference, if there is such a page. `search` is its own."""
        if page == "search":
            return page
        return str(self.folder / page) if self.folder and page in self.reference.book.pages else None


@contextmanager
def stop_on_bad_input() -> Iterator[None]:
    """End the build with one message. Sphinx answers any exception with a traceback and a plea to report it."""
    try:
        yield
    except InputError as error:
        logger.error("scriptref: %s", inert(str(error)))
        raise SystemExit(2) from None
