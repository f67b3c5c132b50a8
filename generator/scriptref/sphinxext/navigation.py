"""The sidebar of the `scriptref` theme: the documents of the root's toctrees, and their children."""

from collections.abc import Iterator
from dataclasses import dataclass

from sphinx import addnodes
from sphinx.builders.html import StandaloneHTMLBuilder


@dataclass(frozen=True, slots=True)
class NavigationItem:
    """It is `open` if the page being written is it, or is below it."""

    title: str
    url: str
    open: bool
    children: list["NavigationItem"]


def groups(builder: StandaloneHTMLBuilder, page: str) -> list[tuple[str | None, list[NavigationItem]]]:
    """The caption and the items of each toctree of the root document."""
    env, above = builder.env, [page]
    while (parent := builder.relations.get(above[-1], [None])[0]) and parent not in above:
        above.append(parent)

    def items(tree: addnodes.toctree, nested: bool) -> Iterator[NavigationItem]:
        for title, target in tree["entries"]:
            name = tree["parent"] if target == "self" else target
            if name not in env.tocs:
                yield NavigationItem(title or name, name, False, [])
                continue
            trees = () if nested or target == "self" else env.tocs[name].findall(addnodes.toctree)
            yield NavigationItem(
                title=title or env.titles[name].astext(),
                url=builder.get_relative_uri(page, name) or "#",
                open=name == page if target == "self" else name in above,
                children=[item for each in trees for item in items(each, nested=True)],
            )

    trees = env.tocs[env.config.root_doc].findall(addnodes.toctree)
    return [(tree.get("caption"), list(items(tree, nested=False))) for tree in trees]
