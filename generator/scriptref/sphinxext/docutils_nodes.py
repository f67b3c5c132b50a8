"""The templates' HTML as docutils nodes, so that one set of templates serves every builder."""

import re
from collections.abc import Iterator

from bs4 import BeautifulSoup, Tag
from bs4.element import PageElement, PreformattedString
from docutils import nodes

_INLINE = {"a", "abbr", "b", "br", "code", "em", "i", "kbd", "small", "span", "strong", "sub", "sup", "wbr"}
_HEADINGS = {"h2", "h3", "h4", "h5", "summary", "caption"}
_DROPPED = {"form", "script", "style", "svg", "noscript"}
_STYLED = {"sr-entry", "sr-workaround", "sr-example"}
"""The blocks that keep their classes, for an EPUB's stylesheet."""


def to_nodes(html: str, tables: bool) -> list[nodes.Node]:
    """Without `tables`, a table is a list: as plain text, one of long names is too wide to read."""
    soup = BeautifulSoup(html, "html.parser")
    for tag in soup.select(", ".join([*_DROPPED, "[data-html-only]"])):
        tag.extract()
    for table in () if tables else soup.find_all("table"):
        _make_list(table)
    return list(_blocks(soup))


def _make_list(table: Tag) -> None:
    for head in table.select("thead"):
        head.extract()
    for cell in table.select("[data-label]"):
        if cell.text.strip():
            cell.insert(0, f"{cell['data-label']}: ")
    for row in table.select("tr"):
        row.name = "li"
    for body in table.select("tbody"):
        body.unwrap()
    table.name = "ul"


def _children(parent: Tag) -> list[PageElement]:
    return [child for child in parent.children if not isinstance(child, PreformattedString)]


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
    """LaTeX refuses a list with no item, so what is empty gives nothing."""
    if tag.has_attr("id"):
        yield nodes.target(ids=[tag["id"]])
    if tag.name == "pre":
        yield nodes.literal_block(tag.text, tag.text, language="text")
    elif tag.name in _HEADINGS:
        yield nodes.rubric("", "", *_line(_children(tag)))
    elif tag.name in ("ul", "ol"):
        if items := [nodes.list_item("", *_block(item)) for item in tag.find_all("li", recursive=False)]:
            yield nodes.bullet_list("", *items, bullet="*")
    elif tag.name == "table":
        yield from _table(tag)
    elif tag.name == "dl":
        if terms := tag.find_all("dt", recursive=False):
            yield nodes.definition_list("", *map(_definition, terms))
    elif _STYLED.intersection(classes := tag.get_attribute_list("class")):
        yield nodes.container("", *_blocks(tag), classes=classes)
    else:
        yield from _blocks(tag)


def _table(table: Tag) -> Iterator[nodes.Node]:
    head, body = ([_row(row) for row in table.select(f"{part} > tr")] for part in ("thead", "tbody"))
    if not body:
        return
    columns = max(map(len, head + body))
    for row in head + body:
        row += [nodes.entry() for _ in range(columns - len(row))]
    group = nodes.tgroup(cols=columns)
    # The first column has the names.
    group += [nodes.colspec(colwidth=width) for width in (max(2, columns // 2 + 1), *[2] * (columns - 1))]
    group += [nodes.thead("", *head)] if head else []
    group += nodes.tbody("", *body)
    yield nodes.table("", group, classes=["longtable", "colwidths-given"])


def _row(row: Tag) -> nodes.row:
    cells = [nodes.entry("", *_blocks(cell)) for cell in row.find_all(["th", "td"], recursive=False)]
    if row.has_attr("id"):
        cells[0].insert(0, nodes.target(ids=[row["id"]]))
    return nodes.row("", *cells)


def _definition(term: Tag) -> nodes.definition_list_item:
    description = term.find_next_sibling("dd")
    return nodes.definition_list_item(
        "",
        nodes.term("", "", *_line(_children(term))),
        nodes.definition("", *(_blocks(description) if description else ())),
    )


def _line(elements: list[PageElement]) -> list[nodes.Node]:
    line = [_inline(element) for element in elements]
    for end, strip in ((0, str.lstrip), (-1, str.rstrip)):
        if line and isinstance(line[end], nodes.Text):
            line[end] = nodes.Text(strip(line[end].astext()))
    return line


def _inline(element: PageElement) -> nodes.Node:
    if not isinstance(element, Tag) or element.name == "wbr":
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
    return nodes.inline("", "", *children, classes=element.get_attribute_list("class"))
