"""The templates' HTML as docutils nodes, so that one set of templates serves every builder."""

import re
from collections.abc import Iterator

from bs4 import BeautifulSoup, Tag
from bs4.element import PageElement, PreformattedString
from docutils import nodes

_INLINE = {"a", "abbr", "b", "br", "code", "em", "i", "kbd", "small", "span", "strong", "sub", "sup"}
_HEADINGS = {"h2", "h3", "h4", "h5", "summary", "caption"}
_DROPPED = {"form", "script", "style", "svg", "noscript", "thead"}


def to_nodes(html: str) -> list[nodes.Node]:
    return list(_blocks(BeautifulSoup(html, "html.parser")))


def _children(parent: Tag) -> Iterator[PageElement]:
    for child in parent.children:
        if isinstance(child, Tag):
            if child.name not in _DROPPED and not child.has_attr("data-html-only"):
                yield child
        elif not isinstance(child, PreformattedString):
            yield child


def _blocks(parent: Tag) -> Iterator[nodes.Node]:
    """The content of `parent`, with each run of inline content as a paragraph."""
    run: list[PageElement] = []
    for child in (*_children(parent), None):
        if child is not None and (not isinstance(child, Tag) or child.name in _INLINE):
            run.append(child)
            continue
        if any(element.text.strip() for element in run):
            yield nodes.paragraph("", "", *_line(run))
        run = []
        if child is not None:
            yield from _block(child)


def _block(tag: Tag) -> Iterator[nodes.Node]:
    if tag.has_attr("id"):
        yield nodes.target(ids=[tag["id"]])
    if tag.name == "pre":
        yield nodes.literal_block(tag.text, tag.text, language="text")
    elif tag.name in _HEADINGS:
        yield nodes.rubric("", "", *_line(list(_children(tag))))
    elif tag.name in ("ul", "ol"):
        yield from _list([list(_blocks(item)) for item in tag.find_all("li", recursive=False)])
    elif tag.name == "table":
        yield from _table(tag)
    elif tag.name == "dl":
        yield nodes.definition_list("", *map(_definition, tag.find_all("dt")))
    else:
        yield from _blocks(tag)


def _list(items: list[list[nodes.Node]]) -> Iterator[nodes.Node]:
    if items:
        yield nodes.bullet_list("", *(nodes.list_item("", *item) for item in items), bullet="*")


def _table(table: Tag) -> Iterator[nodes.Node]:
    """A list of labelled cells. As text or on paper, a table of long names is too wide to read."""
    items = []
    for row in table.select("tbody > tr"):
        item: list[nodes.Node] = []
        for cell in _children(row):
            if isinstance(cell, Tag) and (blocks := list(_blocks(cell))):
                if cell.has_attr("data-label") and isinstance(blocks[0], nodes.paragraph):
                    blocks[0].insert(0, nodes.Text(f"{cell['data-label']}: "))
                item += blocks
        items.append(item)
    return _list(items)


def _definition(term: Tag) -> nodes.definition_list_item:
    description = term.find_next_sibling("dd")
    return nodes.definition_list_item(
        "",
        nodes.term("", "", *_line(list(_children(term)))),
        nodes.definition("", *(_blocks(description) if description else ())),
    )


def _line(elements: list[PageElement]) -> list[nodes.Node]:
    line = [_inline(element) for element in elements]
    for end, strip in ((0, str.lstrip), (-1, str.rstrip)):
        if line and isinstance(line[end], nodes.Text):
            line[end] = nodes.Text(strip(line[end].astext()))
    return line


def _inline(element: PageElement) -> nodes.Node:
    if not isinstance(element, Tag):
        return nodes.Text(re.sub(r"\s+", " ", element.text))
    if element.name == "code":
        return nodes.literal(element.text, element.text)
    children = [_inline(child) for child in _children(element)]
    if element.name in ("b", "strong"):
        return nodes.strong("", "", *children)
    url = str(element.get("href", ""))
    if url.startswith(("http://", "https://")):
        return nodes.reference("", "", *children, refuri=url)
    if url:
        return nodes.reference("", "", *children, refuri=url, internal=True)
    return nodes.inline("", "", *children)
