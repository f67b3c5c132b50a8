"""Whether an API keeps to the operators that a target allows."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Literal

from scriptref.catalog.records import Api

Verdict = Literal["fits", "caveats", "some", "blocked"]


@dataclass(frozen=True, slots=True)
class Fit:
    """Every signature `fits` (with `caveats`, if the API is partial), `some` do, or all are `blocked`.

    `blockers` are the operators that the target refuses. If the API is blocked, they are those of the
    signature that comes nearest to fitting. With `some` and no blockers, the other signatures weren't traced.
    """

    verdict: Verdict
    blockers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TargetFit:
    """An API on one target. `scripted` is None if it doesn't script, and `traced` if it wasn't traced."""

    target: str
    scripted: Fit | None
    traced: Fit | None


def target_fit(api: Api, target: str, allowed: Set[str]) -> TargetFit:
    scripted = [signature.ops if api.usable else None for signature in api.signatures]
    traced = [signature.traced_ops for signature in api.signatures]
    whole: Verdict = "fits" if api.status == "supported" else "caveats"
    return TargetFit(target, _fit(scripted, allowed, whole), _fit(traced, allowed, whole))


def _fit(forms: Sequence[Sequence[str] | None], allowed: Set[str], whole: Verdict) -> Fit | None:
    refused = [tuple(op for op in ops if op not in allowed) for ops in forms if ops is not None]
    if not refused:
        return None
    if all(refused):
        nearest = min(refused, key=len)
        return Fit("blocked", nearest)
    if any(refused) or len(refused) < len(forms):
        return Fit("some", tuple(sorted(set().union(*refused))))
    return Fit(whole)
