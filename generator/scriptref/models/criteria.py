"""What a model is judged by."""

from dataclasses import dataclass

from scriptref.catalog import Catalog, Target
from scriptref.catalog.wording.producers import by_directness
from scriptref.config.suggestions import Suggestion, suggestions
from scriptref.config.targets import declared_operator
from scriptref.models import releases


@dataclass(frozen=True, slots=True)
class Criteria:
    """With neither a target nor a release, that is the installed torch."""

    target: Target | None
    target_name: str | None
    release: str | None
    catalog: Catalog | None
    unmeasured: str | None = None
    """The target's own release, if it should be the judge and was not measured."""

    @property
    def by_installed(self) -> bool:
        return self.target is None and self.release is None

    @property
    def declared(self) -> set[str]:
        """The custom operators that the target has, whatever its release has."""
        return {declared_operator(schema) for schema in self.target.schemas} if self.target else set()

    def judged_release(self) -> str:
        return self.release or releases.nearest_measured(releases.installed())

    def alternatives(self, operator: str) -> tuple[Suggestion, ...]:
        """The checked rewrites that do without an operator, and fit the target."""
        return suggestions(operator, set(self.target.allowed), self.catalog) if self.target else ()

    def apis(self, operator: str) -> tuple[str, ...]:
        """The APIs that produce an operator, the most direct first."""
        in_catalog = self.catalog.operators.get(operator) if self.catalog else None
        known = in_catalog.apis if in_catalog else ()
        return by_directness(operator, known or releases.apis(operator), self.catalog)
