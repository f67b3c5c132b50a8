"""The order in which to name the APIs that produce an operator."""

from collections.abc import Iterable

from scriptref.catalog.records import Catalog


def by_directness(operator: str, apis: Iterable[str], catalog: Catalog | None = None) -> tuple[str, ...]:
    """The likeliest source first: its namesake, and then, given a catalog, what lowers to little else."""
    own = operator.partition("::")[2]

    def remoteness(name: str) -> tuple[bool, int, bool, int, str]:
        api = catalog.apis.get(name) if catalog else None
        size = len({each for signature in api.signatures for each in signature.ops}) if api else 0
        last = name.rpartition(".")[2]
        return last != own, size, not name.startswith("torch."), name.count("."), name

    return tuple(sorted(apis, key=remoteness))
