"""A TorchScript badge on each of the project's own autodoc and autosummary entries."""

from collections.abc import Iterator
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.ext.autosummary import autosummary_table
from sphinx.transforms.post_transforms import SphinxPostTransform

from scriptref.catalog.lookup import by_alias
from scriptref.render import links
from scriptref.sphinxext.domain import domain_of
from scriptref.sphinxext.fragments import PageUrls, is_for_web


def note_page(app: Sphinx, document: nodes.document) -> None:
    """A page that may get badges is written again whenever the catalog changes."""
    if app.config.scriptref_badges and any(_documented(document)):
        domain_of(app.env).embedded.setdefault(app.env.docname, [])


class AddBadges(SphinxPostTransform):
    # Before references are resolved, since a row of a summary names its object only in one.
    default_priority = 4

    def run(self, **kwargs: Any) -> None:
        domain = domain_of(self.env)
        if not self.config.scriptref_badges or not is_for_web(domain.builder):
            return
        urls = PageUrls(domain, self.env.docname)
        for written, parent, place in list(_documented(self.document)):
            reference = domain.source.reference
            if name := written if written in reference.apis else by_alias(reference.catalog, written):
                html = reference.render("badge.html", entry=reference.apis[name]).strip()
                parent.insert(place, nodes.raw("", links.fill(html, urls.resolve), format="html"))


def _documented(document: nodes.document) -> Iterator[tuple[str, nodes.Element, int]]:
    """The whole name of each Python object that a page describes or lists, and where its badge goes."""
    for description in document.findall(addnodes.desc):
        signature = description.next_node(addnodes.desc_signature)
        if description.get("domain") == "py" and signature and signature.get("fullname"):
            name = ".".join(filter(None, [signature.get("module"), signature["fullname"]]))
            yield name, signature, len(signature)
    for table in document.findall(autosummary_table):
        for row in table.findall(nodes.row):
            reference = row[0].next_node(addnodes.pending_xref)
            summary = row[-1].next_node(nodes.paragraph)
            if reference and summary is not None:
                yield reference["reftarget"], summary, 0
