"""Put the ways to do without an operator into a catalog, each with the targets that it fits."""

from msgspec import structs

from scriptref.catalog.fit import refused
from scriptref.catalog.records import Catalog
from scriptref.config.rewrite_rows import reasons_for_no_rewrite
from scriptref.probe.observations import Observed


def with_alternatives(catalog: Catalog, observed: Observed) -> Catalog:
    allowed = {name: set(target.allowed) for name, target in catalog.targets.items()}

    def fitting(ops: tuple[str, ...] | None) -> tuple[str, ...]:
        return tuple(name for name in allowed if ops is not None and not refused(ops, allowed[name]))

    operators = dict(catalog.operators)
    for name in operators.keys() & reasons_for_no_rewrite().keys():
        operators[name] = structs.replace(operators[name], no_rewrite=reasons_for_no_rewrite()[name])
    # A user's rows come before ours, since the first that fits a target is the one offered.
    for _, (_, found) in sorted(observed.rewrites, key=lambda pair: not pair[0].is_users):
        for name, each in found.items():
            if operator := operators.get(name):
                placed = structs.replace(
                    each, fits=fitting(each.ops), fits_scripted=fitting(each.scripted_ops)
                )
                operators[name] = structs.replace(operator, alternatives=(*operator.alternatives, placed))
    return structs.replace(catalog, operators=operators)
