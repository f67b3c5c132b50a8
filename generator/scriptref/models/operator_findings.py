"""The findings about a model's operators and hooks that a target's lists give."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from scriptref.catalog.fit import refused, refused_overloads
from scriptref.config.operator_lists import INSTRUCTIONS
from scriptref.config.rewrite_rows import reasons_for_no_rewrite
from scriptref.models.criteria import Criteria
from scriptref.models.description import Place
from scriptref.models.inspection import Inspection, SideCode
from scriptref.models.origins import Origins
from scriptref.models.records import Finding, FindingKind

MAX_PLACES = 10
_SIDE_CODE = {"state_hook": "the state hook", "forward_hook": "the forward hook", "fork": "a fork in"}
_FREEZE = "Freeze the model before saving it: that drops the hooks of quantized modules."
_MOBILE_LIST = (
    "If the list is from torch.jit.export_opnames, which leaves out nodes such as prim::Constant, "
    "save it as JSON or YAML."
)


def operator_findings(
    inspection: Inspection, criteria: Criteria, origins: Origins | None
) -> Iterator[Finding]:
    """One for each operator that the target reads and doesn't take, and each kind of unresolved call."""
    target, name, read = criteria.target, criteria.target_name, inspection.as_read
    unlisted = refused(read.all_ops, set(target.allowed)) if target else ()
    is_mobile = target is not None and "prim::Constant" not in target.allowed
    # Loading runs a state hook, however little the runtime reads.
    hooked = {op for hook in inspection.state_hooks for op in hook.ops if target and op in target.forbidden}
    for operator in sorted({*unlisted, *read.unresolved, *hooked}):
        read = inspection.as_read if operator in inspection.judged_ops else inspection
        kind: FindingKind
        if target and operator in target.forbidden:
            kind, message = "forbidden", f"{operator} is forbidden by {name}. {target.forbidden[operator]}"
        elif operator in read.unresolved:
            kind = "unresolved_call"
            message = f"{operator} survives inlining, so what it runs can't be inspected."
        else:
            kind, message = "unrecognised", f"{operator} is not on the list of {name}."
            if target and (opset := target.first_opsets.get(operator)):
                message += f" It needs opset {opset}."
        native = operator == "prim::CallMethod" and operator not in read.unresolved
        methods = tuple(method for method, ops in read.methods.items() if operator in ops)
        cause = " Here it calls a method of a C++ class, such as a packed weight." if native else ""
        places = map(origins.place, read.sites.get(operator, ())) if origins else ()
        alternatives = criteria.alternatives(operator)
        yield Finding(
            kind,
            message.strip() + cause + _outside_forward(read, operator, methods),
            operator,
            tuple(dict.fromkeys(places)),
            () if native else criteria.apis(operator),
            _MOBILE_LIST if kind == "unrecognised" and is_mobile and operator in INSTRUCTIONS else None,
            methods=methods,
            alternatives=alternatives,
            no_rewrite=None if alternatives else reasons_for_no_rewrite().get(operator),
        )
    yield from _overload_findings(inspection.as_read, criteria, origins)


def _overload_findings(read: Inspection, criteria: Criteria, origins: Origins | None) -> Iterator[Finding]:
    """One for each overload that a selective build lacks, of an operator that it has."""
    if not (target := criteria.target):
        return
    for used in refused_overloads(read.overloads, target):
        operator = used.partition(".")[0]
        has = ", ".join(f"{operator}.{each or 'default'}" for each in target.overloads[operator])
        yield Finding(
            "unrecognised",
            f"{used} is not on the list of {criteria.target_name}, which has only {has}.",
            operator,
            tuple(dict.fromkeys(map(origins.place, read.sites.get(used, ())))) if origins else (),
            criteria.apis(operator),
        )


def _outside_forward(read: Inspection, operator: str, methods: tuple[str, ...]) -> str:
    if methods and "forward" not in methods:
        return f" It is used by the method{'s' * (len(methods) > 1)} {', '.join(methods)}."
    users = [code for code in read.side_code if operator in code.ops]
    if operator in read.ops or not users:
        return ""
    return f" It is used by {_SIDE_CODE[users[0].kind]} {users[0].name}."


def grouped_hooks(hooks: Iterable[SideCode]) -> dict[str, list[SideCode]]:
    """Hooks by the words that name them. Saving makes a numbered copy of a class for each use."""
    groups = defaultdict(list)
    for hook in hooks:
        groups[re.sub(r"___torch_mangle_\d+\.", "", hook.name)].append(hook)
    return {
        copies[0].name if len(copies) == 1 else f"{name} ({len(copies)} copies)": copies
        for name, copies in groups.items()
    }


def hook_findings(inspection: Inspection, criteria: Criteria, located: bool) -> Iterator[Finding]:
    if not (criteria.target and criteria.target.refuses_state_hooks):
        return
    for subject, copies in grouped_hooks(inspection.state_hooks).items():
        yield Finding(
            "state_hook",
            f"{subject} is a state hook, which {criteria.target_name} refuses, "
            "since loading or saving runs it.",
            places=tuple(Place(hook.module) for hook in copies[:MAX_PLACES] if located),
            advice=_FREEZE if ".quantized." in copies[0].name else None,
        )
