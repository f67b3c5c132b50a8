"""Fail the build when an API is worse off than in a catalog that the project has kept."""

from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util import logging

from scriptref.catalog import load
from scriptref.catalog.history.diff import diff
from scriptref.catalog.history.ranges import Snapshot
from scriptref.sphinxext.domain import domain_of
from scriptref.text import inert

logger = logging.getLogger(__name__)


def check_baseline(app: Sphinx) -> None:
    if not app.config.scriptref_baseline:
        return
    baseline = load(Path(app.confdir) / app.config.scriptref_baseline)
    catalog = domain_of(app.env).source.reference.catalog
    for change in diff(Snapshot.of(baseline), Snapshot.of(catalog)):
        if change.breaking and change.subject == "api":
            details = "; ".join(map(str, change.details)) or "is gone"
            message = f"{change.name} is worse off than in {app.config.scriptref_baseline}: {details}"
            logger.warning("%s", inert(message), type="scriptref", subtype="baseline")
            # Whoever names a baseline wants a gate, also in a project that has too many warnings for -W.
            app.statuscode = 1
