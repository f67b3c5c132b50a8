"""The APIs that script on more releases than can load what this one saves of them."""

from functools import cache

from msgspec import structs

from scriptref.catalog.history.ranges import History, Span
from scriptref.catalog.records import Api, Catalog


def with_load_limits(catalog: Catalog, history: History) -> Catalog:
    """`nn.Upsample` has always scripted, but a branch of its code may call an operator that is new."""
    everywhere = frozenset(history.releases)

    @cache
    def having(operators: tuple[str, ...]) -> Span:
        registered = (name for name in operators if not catalog.operators[name].structural)
        return everywhere.intersection(*(history.operators.get(name, everywhere) for name in registered))

    def limited(name: str, api: Api) -> Api:
        # A module's other forms are seen through a parent, whose constants hide branches that are saved.
        signatures = api.signatures[:1] if api.kind == "module" else api.signatures
        loading = frozenset[str]().union(*(having(each.ops) for each in signatures))
        is_limited = api.usable and history.usable(name) - loading
        return structs.replace(api, loads_on=history.bounds(loading)) if is_limited else api

    return structs.replace(catalog, apis={name: limited(name, api) for name, api in catalog.apis.items()})
