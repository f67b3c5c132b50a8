"""Put the ways to do without an operator into a catalog, each with the targets that it fits."""

from msgspec import structs

from scriptref.catalog.fit import refused
from scriptref.catalog.records import Catalog
from scriptref.probe.observations import Observed


def with_alternatives(catalog: Catalog, observed: Observed) -> Catalog:
    allowed = {name: set(target.allowed) for name, target in catalog.targets.items()}
    operators = dict(catalog.operators)
    for row, found in observed.alternatives:
        if found and (operator := operators.get(row.operator)):
            fits = tuple(name for name in allowed if not refused(found.ops, allowed[name]))
            alternatives = (*operator.alternatives, structs.replace(found, fits=fits))
            operators[row.operator] = structs.replace(operator, alternatives=alternatives)
    return structs.replace(catalog, operators=operators)
