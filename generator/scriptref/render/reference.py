"""A catalog, ready to be given to templates."""

from collections import Counter
from functools import cache, partial

from scriptref.catalog.lookup import expand, resolve
from scriptref.catalog.records import DIFFERENCE_LABELS, Catalog
from scriptref.catalog.storage import CATALOG_FILE, SCHEMA_FILE
from scriptref.catalog.wording import describe_releases, release_notes
from scriptref.render import entries
from scriptref.render.entries import ApiEntry, Namespace
from scriptref.render.links import slugs
from scriptref.render.templating import Templates
from scriptref.versions import release_of

SYNTAX = "syntax"
"""The namespace of the language's forms, and its page."""

EXAMPLES = {
    "F.gelu": "torch.nn.functional.gelu",
    "x.view": "torch.Tensor.view",
    "Unknown builtin op: aten::finfo": "torch.finfo",
}
"""Searches to suggest, if the catalog has what they lead to."""


class Reference:
    def __init__(self, catalog: Catalog, templates: Templates, title: str) -> None:
        self.catalog = catalog
        self.templates = templates
        self.apis = entries.api_entries(catalog)
        # A catalog always has the whole registry, for validators. A library's own docs don't want it.
        self.stdlib = any(entry.namespace == "torch" for entry in self.apis.values())
        listed = catalog.operators if self.stdlib else entries.related_operators(catalog, self.apis)
        self.operators = entries.operator_entries(catalog, listed)
        self.namespaces = _namespaces(self.apis)
        self.operator_namespaces = list(dict.fromkeys(name.partition("::")[0] for name in self.operators))
        self.measured = tuple(release.release for release in catalog.measured_releases)
        self.target_pages = {name: f"targets/{slug}" for name, slug in slugs(catalog.targets).items()}
        self.context = {
            "catalog": catalog,
            "site_title": title,
            "release": release_of(catalog.torch_version),
            "stdlib": self.stdlib,
            "measured": self.measured,
            "counts": entries.count(self.apis.values()),
            "namespaces": self.namespaces,
            "operator_namespaces": self.operator_namespaces,
            "target_pages": self.target_pages,
            "examples": [text for text, name in EXAMPLES.items() if name in self.apis],
            "difference_labels": DIFFERENCE_LABELS,
            "catalog_file": CATALOG_FILE,
            "schema_file": SCHEMA_FILE,
            "describe_releases": cache(partial(describe_releases, measured=self.measured)),
            "release_notes": partial(release_notes, measured=self.measured),
        }

    def render(self, template: str, /, **context: object) -> str:
        return self.templates.render(template, {**self.context, **context})

    def find(self, written: str) -> str | None:
        """The entry that a document names. Unlike in a search, `other.view` is no method of a tensor."""
        name = resolve(self.catalog, written)
        return name if name and ("::" in name or f".{name}".endswith(f".{expand(written)}")) else None

    def entry(self, name: str, anchored: bool) -> str:
        """The HTML of one API or operator."""
        if name in self.apis:
            return self.render("api.html", entry=self.apis[name], anchored=anchored)
        entry = self.operators.get(name) or entries.operator_entries(self.catalog, [name])[name]
        return self.render("operator.html", entry=entry, anchored=anchored)


def _namespaces(apis: dict[str, ApiEntry]) -> list[Namespace]:
    """The largest package first, and a namespace before those inside it."""
    members: dict[str, list[ApiEntry]] = {}
    for entry in sorted(apis.values(), key=lambda entry: entries.order(entry.label)):
        members.setdefault(entry.namespace, []).append(entry)
    pages = {name: f"apis/{slug}" for name, slug in slugs(members).items()} | {SYNTAX: SYNTAX}
    sizes = Counter(name.partition(".")[0] for name, group in members.items() for _ in group)
    ordered = sorted(members, key=lambda name: (-sizes[name.partition(".")[0]], name))
    return [
        Namespace(name, pages[name], tuple(members[name]), entries.count(members[name])) for name in ordered
    ]
