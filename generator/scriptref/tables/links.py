"""Where an API's eager documentation is."""

from scriptref.catalog.versions import release_of
from scriptref.tables.observations import Name

_PYTHON = "https://docs.python.org/3/library"
_PYTHON_PAGES = {"math": "math", "cmath": "cmath", "str": "stdtypes", "list": "stdtypes", "dict": "stdtypes"}

# Namespaces that have one page for all their names. The others have a page a name.
_TORCH_PAGES = {
    "torch.nn.init": "nn.init",
    "torch.special": "special",
    "torch.nested": "nested",
    "torch.masked": "masked",
    "torch.dtype": "tensor_attributes",
    "torch.device": "tensor_attributes",
}


def eager_docs(name: str, place: Name, torch_version: str) -> str | None:
    """None for syntax and for a user's own names. A name with no page of its own leads to a search."""
    attribute = name.rpartition(".")[2]
    if place.namespace == "builtins":
        raised = attribute[0].isupper() and place.kind == "class"
        page = "exceptions" if raised else "constants" if place.kind == "property" else "functions"
        return f"{_PYTHON}/{page}.html#{attribute}"
    if place.namespace in _PYTHON_PAGES:
        return f"{_PYTHON}/{_PYTHON_PAGES[place.namespace]}.html#{name}"
    if not name.startswith("torch.") or name.startswith(("torch.ops.", "torch.classes.")):
        return None
    root = f"https://docs.pytorch.org/docs/{release_of(torch_version)}"
    if place.namespace in _TORCH_PAGES:
        return f"{root}/{_TORCH_PAGES[place.namespace]}.html#{name}"
    if place.documented and not attribute.startswith("_") and place.kind in ("function", "method", "module"):
        return f"{root}/generated/{name}.html"
    return f"{root}/search.html?q={name}"
