"""Whether a runtime can call a model's methods, and read what they return."""

from collections.abc import Iterator, Sequence

from scriptref.catalog.records import HostCall
from scriptref.models.description import Method, Place
from scriptref.models.records import Finding, ModelWarning, Remark
from scriptref.script.conversions import is_subtype
from scriptref.script.types import Type, parse_type

_FLOATS = ("float", "bfloat", "complex")


def judge_calls(methods: Sequence[Method], calls: Sequence[HostCall], host: str | None) -> Iterator[Remark]:
    """A method must fit one of the calls that name it."""
    for method in methods:
        if not (own := [call for call in calls if call.method == method.name]):
            continue
        counted = [call for call in own if _takes_count(method, call)]
        faults = {call: list(_faults(method, call)) for call in counted}
        if fitting := [call for call in counted if not faults[call]]:
            yield from _doubts(method, max(fitting, key=lambda call: len(call.arguments)), host)
            if len(fitting) < len(own):
                yield f"{host} can call it only as {', or as '.join(map(_way, fitting))}."
            continue
        if counted:
            causes = min(faults.values(), key=len)
        else:
            ways = "; or ".join(map(_way, own))
            causes = [f"it takes {_counts(method)}, and is called by position as {ways}"]
            causes += _result_faults(method, own[0])
        yield Finding(
            "signature",
            f"{host} can't use {method.signature}: {'; and '.join(causes)}.",
            places=(Place("", method=method.name),),
            advice=f"Wrap the model in a module whose {method.name} takes what {host} passes"
            + (f" and returns {' or '.join(own[0].returns)}." if own[0].returns else "."),
            methods=(method.name,),
        )


def _way(call: HostCall) -> str:
    return f"{call} {call.when}".strip()


def _required(method: Method) -> int:
    return max((at for at, each in enumerate(method.parameters, 1) if each.default is None), default=0)


def _takes_count(method: Method, call: HostCall) -> bool:
    return _required(method) <= len(call.arguments) <= len(method.parameters)


def _counts(method: Method) -> str:
    least, most = _required(method), len(method.parameters)
    return f"{least} to {most} arguments" if least < most else f"{most} argument{'s' * (most != 1)}"


def _faults(method: Method, call: HostCall) -> Iterator[str]:
    for parameter, given in zip(method.parameters, call.types, strict=False):
        if not is_subtype(parse_type(given), parse_type(parameter.type)):
            yield f"it is given {given} for {parameter.name}, which is {parameter.type}"
        elif parameter.needs_float and call.dtype and not call.dtype.startswith(_FLOATS):
            yield f"it is given {call.dtype} for {parameter.name}, which goes into a layer that needs floats"
    yield from _result_faults(method, call)


def _result_faults(method: Method, call: HostCall) -> Iterator[str]:
    dtype = method.result_dtype or (call.dtype if method.result_like else None)
    if call.returns and not any(_readable(method, call)):
        yield f"it returns {method.returns}, and the result must be {' or '.join(call.returns)}"
    elif dtype and call.result_dtypes and dtype not in call.result_dtypes:
        yield f"its result is {dtype}, and must be {' or '.join(call.result_dtypes)}"


def _readable(method: Method, call: HostCall) -> list[bool]:
    """For each type that the result can have, whether the runtime takes it."""
    wanted = [parse_type(each) for each in call.returns]
    return [any(_fits(it, each) for each in wanted) for it in _possible(parse_type(method.returns))]


def _possible(type_: Type) -> list[Type]:
    """The types that a value can have when the model runs. Of a tuple, only the first element is varied."""
    match type_.name:
        case "Optional" | "Union":
            members = (*type_.inner, *[Type("None")] * (type_.name == "Optional"))
            return [each for member in members for each in _possible(member)]
        case "Any":
            return [type_, Type("None")]
        case "Tuple" if type_.inner:
            return [Type("Tuple", (first, *type_.inner[1:])) for first in _possible(type_.inner[0])]
    return [type_]


def _fits(actual: Type, wanted: Type) -> bool:
    if actual.name == wanted.name == "Tuple" and wanted.inner[-1].name == "...":
        leading = wanted.inner[:-1]
        return len(actual.inner) >= len(leading) and all(map(_fits, actual.inner, leading))
    return actual.name == "Any" or is_subtype(actual, wanted)


def _doubts(method: Method, call: HostCall, host: str | None) -> Iterator[ModelWarning]:
    """What can go wrong in a call that fits."""
    places = (Place("", method=method.name),)
    passed = dict(zip((each.name for each in method.parameters), call.names, strict=False))
    if swapped := [
        f"{given} as {name}" for name, given in passed.items() if name != given and name in call.names
    ]:
        yield ModelWarning(
            "arguments", f"{host} passes by position, so it gives {' and '.join(swapped)}.", places
        )
    traced = sorted({each.dtype for each in method.traced_on or ()})
    if call.dtype and any(each.startswith(_FLOATS) != call.dtype.startswith(_FLOATS) for each in traced):
        message = f"{method.name} was traced on {' and '.join(traced)}, and {host} passes {call.dtype}."
        yield ModelWarning("arguments", message, places)
    if call.returns and not all(_readable(method, call)):
        wanted = " or ".join(call.returns)
        message = f"{method.name} returns {method.returns}. A call fails unless that is {wanted}."
        yield ModelWarning("not_judged", message, places)
