"""HTML from the templates, carried through Sphinx as one opaque node.

As docutils nodes, thousands of entries would take Sphinx half a minute to transform, index and write. Only
a builder that doesn't write HTML pays for that.
"""

from functools import cache
from typing import Any

from docutils import nodes
from sphinx.errors import NoUri
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx.util.osutil import relative_uri
from sphinx.writers.html5 import HTML5Translator

from scriptref.render import links
from scriptref.sphinxext.domain import ScriptrefDomain, domain_of
from scriptref.sphinxext.plain import to_nodes


class fragment(nodes.General, nodes.Element):
    """Its `html` attribute has placeholders for links until `ResolveFragments` has run."""


def write_html(writer: HTML5Translator, node: fragment) -> None:
    ids = "".join(f'<span id="{writer.attval(name)}"></span>' for name in node["ids"])
    writer.body.append(f'{ids}<div class="scriptref">{node["html"]}</div>\n')
    raise nodes.SkipNode


class ResolveFragments(SphinxPostTransform):
    default_priority = 5

    def run(self, **kwargs: Any) -> None:
        urls = _Urls(domain_of(self.env), self.env.docname)
        for node in list(self.document.findall(fragment)):
            node["html"] = links.fill(node["html"], urls.resolve)
            if not urls.for_web:
                node.replace_self(nodes.container("", *to_nodes(node["html"])))


class _Urls:
    """Where the links of one document lead."""

    def __init__(self, domain: ScriptrefDomain, docname: str) -> None:
        self._domain, self._docname = domain, docname
        self._page = cache(self._find_page)
        # EPUB is XHTML, which the templates are not.
        self.for_web = domain.builder.format == "html" and domain.builder.name != "epub"

    def resolve(self, kind: str, target: str) -> str | None:
        if kind == "page":
            return self._page(self._domain.source.docname(target))
        if kind == "file":
            here = self._domain.builder.get_target_uri(self._docname) if self.for_web else None
            return None if here is None else relative_uri(here, target)
        page = self._page(self._domain.home(target))
        # In the singlehtml builder, a page's URL is itself a fragment.
        return None if page is None else f"{page.partition('#')[0]}#{links.anchor(target)}"

    def _find_page(self, docname: str | None) -> str | None:
        try:
            return self._domain.builder.get_relative_uri(self._docname, docname) if docname else None
        except NoUri:
            return None
