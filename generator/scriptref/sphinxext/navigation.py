"""The sidebar of the `scriptref` theme: the documents of the root's toctrees, and their children.

For each page, furo has Sphinx write the whole tree, and then parses that to add its checkboxes. This writes
the same markup at once.
"""

from html import escape
from itertools import count

from sphinx import addnodes
from sphinx.builders.html import StandaloneHTMLBuilder

_TOGGLE = (
    '<input type="checkbox" role="switch" class="toctree-checkbox" id="toctree-{0}"'
    ' aria-label="Pages under {1}"{2}><label for="toctree-{0}">'
    '<span class="icon"><svg><use href="#svg-arrow-right"></use></svg></span></label>'
)
_CAPTION = '<p class="caption" role="heading" aria-level="2"><span class="caption-text">{}</span></p>'


def sidebar(builder: StandaloneHTMLBuilder, page: str) -> str:
    env, toggles, above = builder.env, count(), [page]
    while (parent := builder.relations.get(above[-1], [None])[0]) and parent not in above:
        above.append(parent)

    def item(title: str | None, target: str, holder: str, level: int) -> str:
        name = holder if target == "self" else target
        if name not in env.tocs:
            return f'<li><a class="reference external" href="{escape(name)}">{escape(title or name)}</a></li>'
        text = escape(title or env.titles[name].astext())
        is_open = name == page if target == "self" else name in above
        trees = env.tocs[name].findall(addnodes.toctree) if level == 1 and target != "self" else ()
        children = "".join(items(tree, 2) for tree in trees)
        is_last_open = is_open and (name == page or not children)
        classes = f"toctree-l{level}" + " current" * is_open + " current-page" * is_last_open
        if children:
            classes += " has-children"
            children = f"{_TOGGLE.format(next(toggles), text, ' checked' * is_open)}<ul>{children}</ul>"
        url = escape(builder.get_relative_uri(page, name) or "#")
        return f'<li class="{classes}"><a class="reference internal" href="{url}">{text}</a>{children}</li>'

    def items(tree: addnodes.toctree, level: int) -> str:
        return "".join(item(title, target, tree["parent"], level) for title, target in tree["entries"])

    def group(tree: addnodes.toctree) -> str:
        caption = _CAPTION.format(escape(tree["caption"])) if tree.get("caption") else ""
        return f"{caption}<ul>{items(tree, 1)}</ul>"

    return "".join(map(group, env.tocs[env.config.root_doc].findall(addnodes.toctree)))
