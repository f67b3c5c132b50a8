"""HTML from the templates, carried through Sphinx as one opaque node.

As docutils nodes, thousands of entries would take Sphinx half a minute to transform, index and write. Only
a builder that doesn't write HTML pays for that.
"""

from typing import Any

from docutils import nodes
from sphinx.builders import Builder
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
        domain = domain_of(self.env)
        builder, docname = domain.builder, self.env.docname
        for node in list(self.document.findall(fragment)):
            node["html"] = links.fill(node["html"], lambda *link: _url(domain, builder, docname, *link))
            # EPUB is XHTML, which the templates are not.
            if builder.format != "html" or builder.name == "epub":
                node.replace_self(nodes.container("", *to_nodes(node["html"])))


def _url(domain: ScriptrefDomain, builder: Builder, docname: str, kind: str, target: str) -> str | None:
    try:
        if kind == "file":
            published = builder.format == "html" and builder.name != "epub"
            return relative_uri(builder.get_target_uri(docname), target) if published else None
        home = domain.home(target) if kind == "entry" else domain.source.docname(target)
        if home is None:
            return None
        page = builder.get_relative_uri(docname, home)
    except NoUri:
        return None
    # In the singlehtml builder, a page's URL is itself a fragment.
    return f"{page.partition('#')[0]}#{links.anchor(target)}" if kind == "entry" else page
