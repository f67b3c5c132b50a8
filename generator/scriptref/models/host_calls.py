"""Whether a runtime can call a model's methods, and read what they return."""

from collections.abc import Iterator, Sequence

from scriptref.catalog.records import HostCall
from scriptref.models.description import Method, Place, ResultDtypes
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
            advice=_advice(method, counted or own, host, len(causes) == 1 and bool(counted)),
            methods=(method.name,),
        )


def _advice(method: Method, calls: Sequence[HostCall], host: str | None, one_cause: bool) -> str:
    call = calls[0]
    cast = ""
    if _refused_dtypes(method, call):
        cast = f"Convert the result with .to(torch.{call.result_dtypes[0]}), and save the model again."
        if one_cause and (not call.returns or any(_readable(method, call))):
            return cast
    returns = f" and returns {' or '.join(call.returns)}" if call.returns else ""
    return f"Wrap the model in a module whose {method.name} takes what {host} passes{returns}. {cast}".strip()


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
    if call.returns and not any(_readable(method, call)):
        yield f"it returns {method.returns}, and the result must be {' or '.join(call.returns)}"
    elif refused := _refused_dtypes(method, call):
        yield f"its result is {' or '.join(refused)}, and must be {' or '.join(call.result_dtypes)}"


def _result(method: Method, call: HostCall) -> ResultDtypes:
    given = call.dtype or ""
    if dtype := method.result_dtype or (method.result_like and given):
        return ResultDtypes(given, (dtype,), True)
    if found := next((each for each in method.results if each.given == given), None):
        return found
    # What holds for every dtype that was tried doesn't depend on the inputs.
    if len({each.dtypes for each in method.results}) == 1 and len(method.results) > 1:
        return ResultDtypes(given, method.results[0].dtypes, all(each.certain for each in method.results))
    return ResultDtypes(given, (), False)


def _unreadable_dtypes(method: Method, call: HostCall) -> tuple[str, ...]:
    dtypes = _result(method, call).dtypes if call.result_dtypes else ()
    return tuple(each for each in dtypes if each not in call.result_dtypes)


def _refused_dtypes(method: Method, call: HostCall) -> tuple[str, ...]:
    """The dtypes of the result, if it is certain that the runtime can read none of them."""
    result = _result(method, call)
    return result.dtypes if result.certain and result.dtypes == _unreadable_dtypes(method, call) else ()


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
        f"the parameter {name} gets its {given}"
        for name, given in passed.items()
        if name != given and name in call.names
    ]:
        yield ModelWarning(
            "arguments",
            f"{host} passes by position, so {', and '.join(swapped)}. Put the parameters in its order.",
            places,
        )
    traced = sorted({each.dtype for each in method.traced_on or ()})
    if call.dtype and any(each.startswith(_FLOATS) != call.dtype.startswith(_FLOATS) for each in traced):
        message = f"{method.name} was traced on {' and '.join(traced)}, and {host} passes {call.dtype}."
        yield ModelWarning("arguments", message, places)
    if call.returns and not all(_readable(method, call)):
        wanted = " or ".join(call.returns)
        message = f"{method.name} returns {method.returns}. A call fails unless that is {wanted}."
        yield ModelWarning("not_judged", message, places)
    if dtypes := _unreadable_dtypes(method, call):
        message = (
            f"The result of {method.name} may be {' or '.join(dtypes)}, going by its weights and operators. "
            f"A call fails unless it is {' or '.join(call.result_dtypes)}."
        )
        yield ModelWarning("not_judged", message, places)
    elif call.result_dtypes and not _result(method, call).dtypes:
        message = (
            f"The dtype of the result of {method.name} couldn't be told from the file. "
            f"A call fails unless it is {' or '.join(call.result_dtypes)}."
        )
        yield ModelWarning("not_judged", message, places)
