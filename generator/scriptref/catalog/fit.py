"""Whether an API keeps to the operators that a target allows."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Literal

from scriptref.catalog.records import Api

FitVerdict = Literal["fits", "caveats", "some", "blocked"]


@dataclass(frozen=True, slots=True)
class Fit:
    """Every signature `fits` (with `caveats`, if the API is partial), `some` do, or all are `blocked`.

    `blockers` are the operators that the target refuses. If the API is blocked, they are those of the
    signature that comes nearest to fitting. With `some` and no blockers, the other signatures weren't traced.
    """

    verdict: FitVerdict
    blockers: tuple[str, ...] = ()

    @property
    def in_some_form(self) -> bool:
        return self.verdict != "blocked"


@dataclass(frozen=True, slots=True)
class TargetFit:
    """An API on one target. `scripted` is None if it doesn't script, and `traced` if it wasn't traced."""

    target: str
    scripted: Fit | None
    traced: Fit | None

    @property
    def in_every_form(self) -> bool:
        """Whether every form fits scripted, and no form that was traced is blocked."""
        return bool(self.scripted) and not any(fit.blockers for fit in (self.scripted, self.traced) if fit)


def refused(operators: Iterable[str], allowed: Set[str]) -> tuple[str, ...]:
    """Those of `operators` that keep some code from a target, in their order."""
    return tuple(each for each in operators if each not in allowed)


def target_fit(api: Api, target: str, allowed: Set[str], passes: Sequence[str] = ("inline",)) -> TargetFit:
    # A module's other forms were inlined into a parent, which decides branches that other passes leave.
    kept = api.signatures[0].ops if api.usable and api.kind == "module" and "inline" not in passes else ()
    scripted = [tuple(dict.fromkeys(each.ops + kept)) if api.usable else None for each in api.signatures]
    traced = [signature.traced_ops for signature in api.signatures]
    whole: FitVerdict = "fits" if api.status == "supported" else "caveats"
    return TargetFit(target, _fit(scripted, allowed, whole), _fit(traced, allowed, whole))


def _fit(forms: Sequence[Sequence[str] | None], allowed: Set[str], whole: FitVerdict) -> Fit | None:
    blocking = [refused(ops, allowed) for ops in forms if ops is not None]
    if not blocking:
        return None
    if all(blocking):
        nearest = min(blocking, key=len)
        return Fit("blocked", nearest)
    if any(blocking) or len(blocking) < len(forms):
        return Fit("some", tuple(sorted(set().union(*blocking))))
    return Fit(whole)
