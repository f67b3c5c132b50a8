"""Which pages the reference has, and what each is given."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial

from scriptref.catalog.records import DIFFERENCE_LABELS, Catalog, Difference, DifferenceKind
from scriptref.catalog.storage import CATALOG_FILE, SCHEMA_FILE
from scriptref.catalog.versions import release_of
from scriptref.catalog.wording import describe_releases, release_notes
from scriptref.render import entries
from scriptref.render.book import Book
from scriptref.render.entries import ApiEntry, Namespace, OperatorEntry
from scriptref.render.filters import Myst
from scriptref.render.links import slugs
from scriptref.render.releases import offers, release_sections
from scriptref.render.targets import target_page
from scriptref.render.templating import Templates

SYNTAX = "syntax"
SILENT: tuple[DifferenceKind, ...] = ("wrong_value", "different_type", "does_not_raise")
EXAMPLES = {
    "F.gelu": "torch.nn.functional.gelu",
    "x.view": "torch.Tensor.view",
    "Unknown builtin op: aten::finfo": "torch.finfo",
}
"""Searches to suggest, if the catalog has what they lead to."""

OWN_PAGE_OPERATORS = 40
"""Smaller operator namespaces share a page, since every page slows the theme's work on all the others."""


@dataclass(frozen=True, slots=True)
class Differing:
    """An API and its differences of one kind."""

    name: str
    entry: ApiEntry
    differences: list[Difference]


@dataclass(frozen=True, slots=True)
class OperatorGroup:
    """The operators on one page: of the namespace `name`, or of all the small ones if that is empty."""

    name: str
    page: str
    namespaces: list[str]
    entries: list[OperatorEntry]


class Reference:
    """A catalog, ready to be rendered whole or an entry at a time."""

    def __init__(self, catalog: Catalog, templates: Templates, title: str) -> None:
        self.catalog = catalog
        self.apis = entries.api_entries(catalog)
        self.operators = entries.operator_entries(catalog)
        self.operator_namespaces = list(dict.fromkeys(name.partition("::")[0] for name in self.operators))
        self.measured = tuple(release.release for release in catalog.measured_releases)
        self._target_pages = {name: f"targets/{slug}" for name, slug in slugs(catalog.targets).items()}
        context = {
            "catalog": catalog,
            "site_title": title,
            "release": release_of(catalog.torch_version),
            "measured": self.measured,
            "counts": entries.count(self.apis.values()),
            "namespaces": self.namespaces,
            "operator_namespaces": self.operator_namespaces,
            "examples": [text for text, name in EXAMPLES.items() if name in self.apis],
            "target_pages": self._target_pages,
            "difference_labels": DIFFERENCE_LABELS,
            "catalog_file": CATALOG_FILE,
            "schema_file": SCHEMA_FILE,
            "describe_releases": partial(describe_releases, measured=self.measured),
            "release_notes": partial(release_notes, measured=self.measured),
        }
        self.book = Book(templates, context)

    @cached_property
    def namespaces(self) -> list[Namespace]:
        """Python's namespaces come last, and a namespace before those inside it."""
        members: dict[str, list[ApiEntry]] = {}
        for entry in self.apis.values():
            members.setdefault(entries.namespace_of(entry.name, entry.api), []).append(entry)
        pages = {name: f"apis/{slug}" for name, slug in slugs(members).items()} | {SYNTAX: SYNTAX}
        sizes = Counter(name.partition(".")[0] for name, group in members.items() for _ in group)
        ordered = sorted(members, key=lambda name: (-sizes[name.partition(".")[0]], name))
        return [Namespace(n, pages[n], tuple(members[n]), entries.count(members[n])) for n in ordered]

    def entry(self, name: str, anchored: bool) -> str:
        """The HTML of one API or operator."""
        if name in self.apis:
            return self.book.html("api.html", entry=self.apis[name], anchored=anchored)
        return self.book.html("operator.html", entry=self.operators[name], anchored=anchored)

    def add_pages(self) -> None:
        """Fill the book. A page with nothing to show is left out."""
        sections = [
            *self._add_apis(),
            *self._add_selections(),
            *self._add_operators(),
            *self._add_targets(),
            *self._add_releases(),
        ]
        self.book.add("index", "pages/index.md", children=[Myst(page) for page in sections])

    def _add(self, page: str, **context: object) -> list[str]:
        self.book.add(page, f"pages/{page}.md", **context)
        return [page]

    def _add_apis(self) -> list[str]:
        for namespace in self.namespaces:
            template = "pages/syntax.md" if namespace.name == SYNTAX else "pages/namespace.md"
            self.book.add(namespace.page, template, namespace=namespace)
        children = [Myst(namespace.page) for namespace in self.namespaces if namespace.name != SYNTAX]
        return self._add("apis", children=children) + [SYNTAX] * (SYNTAX in self.book.pages)

    def _add_selections(self) -> list[str]:
        apis = self.apis.values()
        pages = []
        if modules := [entry for entry in apis if entry.api.kind == "module"]:
            pages += self._add("modules", modules=modules, module_counts=entries.count(modules))
        if not all(entry.api.usable for entry in apis):
            groups = [
                replace(namespace, entries=rows)
                for namespace in self.namespaces
                if (rows := tuple(entry for entry in namespace.entries if not entry.api.usable))
            ]
            pages += self._add("unsupported", groups=groups)
        if any(entry.api.differences for entry in apis):
            kinds = {kind: rows for kind in DIFFERENCE_LABELS if (rows := self._differing(kind))}
            silent = {kind: rows for kind, rows in kinds.items() if kind in SILENT}
            loud = {kind: rows for kind, rows in kinds.items() if kind not in SILENT}
            pages += self._add("differences", silent=silent, loud=loud)
        return pages + (self._add("rules") if self.catalog.rules else [])

    def _differing(self, kind: DifferenceKind) -> list[Differing]:
        found = ((e, [d for d in e.api.differences if d.kind == kind]) for e in self.apis.values())
        return [Differing(entry.name, entry, differences) for entry, differences in found if differences]

    def _add_operators(self) -> list[str]:
        groups = self._operator_groups()
        for group in groups:
            self.book.add(group.page, "pages/operator-group.md", group=group)
        return (
            self._add("operators", groups=groups, children=[Myst(g.page) for g in groups]) if groups else []
        )

    def _operator_groups(self) -> list[OperatorGroup]:
        members: dict[str, list[OperatorEntry]] = {}
        for entry in self.operators.values():
            members.setdefault(entry.name.partition("::")[0], []).append(entry)
        documented = {namespace.name for namespace in self.namespaces}
        own = [n for n in members if len(members[n]) >= OWN_PAGE_OPERATORS or f"torch.ops.{n}" in documented]
        pages = slugs(own)
        groups = [OperatorGroup(name, f"operators/{pages[name]}", [name], members[name]) for name in own]
        if rest := [name for name in members if name not in own]:
            shared = [entry for name in rest for entry in members[name]]
            groups.append(OperatorGroup("", "operators/other-namespaces", rest, shared))
        return groups

    def _add_targets(self) -> list[str]:
        views = [
            target_page(self.catalog, name, self._target_pages[name], self.apis.values())
            for name in self.catalog.targets
        ]
        for view in views:
            self.book.add(view.page, "pages/target.md", view=view)
        return self._add("targets", views=views, children=[Myst(v.page) for v in views]) if views else []

    def _add_releases(self) -> list[str]:
        sections = release_sections(self.catalog)
        return self._add("releases", releases=sections, offers=offers(self.catalog)) if sections else []
