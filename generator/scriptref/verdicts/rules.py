"""Which rules bite an API."""

from collections.abc import Mapping

from msgspec import structs

from scriptref.catalog.records import WEIGHTS, Api, Rule
from scriptref.config.rows import RuleRow
from scriptref.probe.observations import Observed


def distinct(observed: Observed) -> tuple[Rule, ...]:
    """A name is an anchor, so a user's rule replaces ours of the same name."""
    return tuple({rule.name: rule for rule in observed.rules}.values())


def with_rules(apis: Mapping[str, Api], observed: Observed) -> dict[str, Api]:
    """Each usable API with the names of its rules, the gravest first."""
    rows = {row.anchor: row for row in observed.tables.rules}
    biting: dict[str, list[str]] = {}
    for rule in sorted(distinct(observed), key=lambda each: WEIGHTS.index(each.weight or "edge")):
        row = rows[rule.name]
        names = {
            *row.apis,
            *(name for seen in observed.tables.audited for name in seen.bitten.get(rule.name, ())),
        }
        if row.parameter_types or row.return_types:
            names |= {name for name, api in apis.items() if _bites_by_type(row, api)}
        for name in names:
            biting.setdefault(name, []).append(rule.name)
    return {
        name: structs.replace(api, rules=tuple(biting[name])) if name in biting and api.usable else api
        for name, api in apis.items()
    }


def _bites_by_type(row: RuleRow, api: Api) -> bool:
    if api.kind == "syntax":
        # A form's variables are its example's, and say nothing of what else it takes.
        return False
    bitten, spared = set(), set()
    for signature in api.signatures:
        if signature.returns in row.return_types:
            return True
        for place, each in enumerate(signature.parameters):
            key = place if each.kind == "positional_only" else each.name
            if each.type in row.parameter_types:
                bitten.add(key)
            elif each.type in row.unless_types:
                spared.add(key)
    return bool(bitten - spared)
