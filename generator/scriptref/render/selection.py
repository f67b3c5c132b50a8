"""The entries that a filtered table shows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import get_args

from scriptref.catalog.records import USABLE, WEIGHTS, Kind
from scriptref.errors import InputError
from scriptref.render.entries import STATUSES, ApiEntry, OperatorEntry
from scriptref.render.reference import Reference
from scriptref.render.releases import covers, status_in


@dataclass(frozen=True, slots=True)
class Selection:
    """An entry must pass every filter that is set, by matching any of its values."""

    match: tuple[str, ...] = ()
    namespace: tuple[str, ...] = ()
    status: tuple[str, ...] = ()
    weight: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    release: tuple[str, ...] = ()

    def apis(self, reference: Reference) -> list[ApiEntry]:
        self._check(reference, [namespace.name for namespace in reference.namespaces])
        _check_known("status", self.status, STATUSES)
        _check_known("weight", self.weight, WEIGHTS)
        _check_known("kind", self.kind, get_args(Kind))
        return [entry for entry in reference.apis.values() if self._has_api(entry, reference)]

    def operators(self, reference: Reference) -> list[OperatorEntry]:
        # A namespace may be given as Python calls it, or as the search box shows it.
        names = tuple(name.removeprefix("torch.ops.").removesuffix("::") for name in self.namespace)
        if names != self.namespace:
            return replace(self, namespace=names).operators(reference)
        self._check(reference, reference.operator_namespaces)
        return [entry for entry in reference.operators.values() if self._has_operator(entry, reference)]

    def _check(self, reference: Reference, namespaces: Collection[str]) -> None:
        _check_known("namespace", self.namespace, namespaces)
        _check_known("target", self.target, reference.catalog.targets)
        _check_known("release", self.release, reference.measured)

    def _has_api(self, entry: ApiEntry, reference: Reference) -> bool:
        api = entry.api
        own = api.usable and reference.is_unmeasured(entry.name)
        fitting = [fit.target for fit in entry.fits if fit.in_some_form]
        return (
            self._matches(entry.name)
            and _passes(self.namespace, [entry.namespace])
            and _passes(self.status, [api.status])
            and _passes(self.weight, [entry.verdict])
            and _passes(self.kind, [api.kind])
            and _passes(self.target, fitting)
            and _passes(
                self.release, [name for name in self.release if own or status_in(api.history, name) in USABLE]
            )
        )

    def _has_operator(self, entry: OperatorEntry, reference: Reference) -> bool:
        own = reference.is_unmeasured(entry.name)
        return (
            self._matches(entry.name)
            and _passes(self.namespace, [entry.name.partition("::")[0]])
            and _passes(self.target, entry.allowed_by)
            and _passes(
                self.release, [name for name in self.release if own or covers(entry.operator.releases, name)]
            )
        )

    def _matches(self, name: str) -> bool:
        return not self.match or any(fnmatchcase(name, pattern) for pattern in self.match)


def _passes(wanted: Collection[str], actual: Collection[str]) -> bool:
    return not wanted or any(value in wanted for value in actual)


def _check_known(option: str, values: Collection[str], known: Collection[str]) -> None:
    for value in values:
        if value not in known:
            raise InputError(f"option {option}: {value!r} is not one of: {', '.join(known) or '(none)'}")
