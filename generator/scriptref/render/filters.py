"""Jinja filters. Text from tables, models and torch goes through these or autoescaping, and stays text."""

import re
from collections.abc import Sequence
from functools import cache

from markupsafe import Markup, escape

from scriptref.render.links import anchor

MAX_TEXT = 20_000
MAX_LINKS = 200
"""With `MAX_TEXT`, keeps one entry well below the size of a page. The JSON has everything."""

_CODE = re.compile(r"`([^`]+)`")
_PARAMETER = re.compile(r"(?:(?<=\()|(?<=, ))\**\w+(?=[:=])")
_MYST_SYNTAX = re.compile(r"[^\w\s,.]|_|(?<![a-zA-Z])\.")


class Myst(str):
    """MyST source, which is not escaped again."""


def myst(value: object) -> str:
    """`value` as one line of MyST in which nothing is markup."""
    if isinstance(value, Myst):
        return value
    return _MYST_SYNTAX.sub(_escaped, " ".join(str(value).split()))


def _escaped(match: re.Match[str]) -> str:
    return f"\\{match[0]}" if "!" <= match[0] <= "~" else match[0]


def clip(text: str) -> str:
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}…"


def brief(label: str) -> str:
    """Enough of a label to place it in the alphabet."""
    plain = label.replace("`", "")
    end = plain.rfind(".") + 13
    return plain if len(plain) <= end + 2 else f"{plain[:end]}…"


def prose(text: str) -> Markup:
    """Plain text in which backticks mark code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(clip(text)))))


def signature(text: str) -> Markup:
    """A signature with its parameters' names set off. Pygments would take seconds over all of them."""
    html = _PARAMETER.sub(lambda match: f"<b>{match[0]}</b>", str(escape(clip(text))))
    return Markup(html.replace(" -&gt; ", " <i>-&gt;</i> "))


def entry_url(name: str) -> str:
    return f"@entry/{name}"


@cache
def link(name: str) -> Markup:
    """The name of an API or operator, linked to its entry if it has one."""
    return Markup(f'<a href="{escape(entry_url(name))}"><code>{escape(name)}</code></a>')


def links(names: Sequence[str], most: int = MAX_LINKS) -> Markup:
    shown = ", ".join(map(link, names[:most]))
    return Markup(f"{shown} (+{len(names) - most:,})" if len(names) > most else shown)


def page_url(page: str) -> str:
    return f"@page/{page}"


def file_url(name: str) -> str:
    return f"@file/{name}"


def is_url(text: str | None) -> bool:
    """Whether `text` is safe to link to, which `javascript:` is not."""
    return bool(text and re.fullmatch(r"https?://\S+", text))


FILTERS = {
    "anchor": anchor,
    "brief": brief,
    "clip": clip,
    "entry_url": entry_url,
    "file_url": file_url,
    "link": link,
    "links": links,
    "number": "{:,}".format,
    "page_url": page_url,
    "prose": prose,
    "signature": signature,
}
