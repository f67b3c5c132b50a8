"""Where an API's eager documentation is."""

from collections.abc import Mapping

from scriptref.config.rows import NamespaceRow
from scriptref.probe.observations import Name
from scriptref.versions import release_of

_PYTHON = "https://docs.python.org/3/library"


def eager_docs(name: str, place: Name, library: Mapping[str, NamespaceRow], torch_version: str) -> str | None:
    """None for syntax and for a user's own names. A name with no page of its own leads to a search."""
    attribute, root = name.rpartition(".")[2], f"https://docs.pytorch.org/docs/{release_of(torch_version)}"
    if place.namespace not in library:
        return None
    if place.namespace == "builtins" and (
        place.kind == "property" or (attribute[0].isupper() and place.kind == "class")
    ):
        return f"{_PYTHON}/{'constants' if place.kind == 'property' else 'exceptions'}.html#{attribute}"
    if pattern := library[place.namespace].docs:
        return pattern.format(python=_PYTHON, torch=root, name=name, attribute=attribute)
    if place.documented and not attribute.startswith("_") and place.kind in ("function", "method", "module"):
        return f"{root}/generated/{name}.html"
    return f"{root}/search.html?q={name}"
