"""The gaps between the arguments that Python takes and those that compile.

A gap is a call that Python accepts and the compiler refuses. Each is kept with its probe.
"""

from collections.abc import Collection, Iterable, Iterator

from msgspec import structs

from scriptref.backend import compat
from scriptref.catalog.records import Parameter
from scriptref.probe import eager, gaps
from scriptref.probe.calls import Call, by_position, literal_of
from scriptref.probe.compiler import Compiler
from scriptref.probe.observations import Rejected, Shortfall
from scriptref.probe.types import declared_type
from scriptref.script.types import parse_type

_TYPES = (
    *("bool", "int", "float", "Tensor", "str", "List[int]", "List[Tensor]", "List[str]"),
    *("torch.dtype", "torch.device", "torch.layout", "torch.memory_format", "torch.Generator"),
)
_SEVERAL_OUTS = tuple(f"Tuple[{', '.join(['Tensor'] * count)}]" for count in (2, 3, 4))


def shortfalls(proven: list[Call], compiler: Compiler, passed_over: Collection[str]) -> Iterator[Shortfall]:
    """The gaps of an API, given the calls of it that compile."""
    signatures = eager.signatures_of(proven[0].subject)
    plain = [call for call in proven if "out" not in {each.name for each in call.required}] or proven
    for name in dict.fromkeys(name for each in signatures for name in each.keywords):
        if name not in passed_over and not name.startswith("_"):
            found = [
                (each.positional.index(name), each.positional)
                for each in signatures
                if name in each.positional
            ]
            places = list(dict.fromkeys((place, names[place:]) for place, names in found))
            yield from _keyword_gap(name, places, plain, proven, compiler)
    yield from _constants(proven, compiler)
    if variadic := next((each.variadic for each in signatures if each.variadic), None):
        yield from _variadic_gap(variadic, proven, compiler)
    else:
        yield from _missing_defaults(plain, compiler)


def unpacked(call: Call) -> Call | None:
    """The call with its last positional parameter, a list, written out: `x.view(2, 3)`."""
    positional = [each for each in call.parameters if each.kind != "keyword_only"]
    element = positional and positional[-1].default is None and parse_type(positional[-1].type).element
    if not element or "out" in call.keywords:
        return None
    # To `broadcast_shapes(*shapes)`, two ints are two shapes and not one.
    if element.name != "Tensor" and not compat.is_native(call.subject.value):
        return None
    variadic = Parameter(positional[-1].name, str(element), kind="variadic")
    return call.taking([*by_position(positional[:-1]), variadic, *call.parameters[len(positional) :]])


def _keyword_gap(
    name: str,
    places: list[tuple[int, tuple[str, ...]]],
    plain: list[Call],
    proven: list[Call],
    compiler: Compiler,
) -> Iterator[Shortfall]:
    having = [call for call in proven if name in call.keywords]
    if not having:
        renamed = (each for call in plain for place, names in places for each in _renamed(call, place, names))
        if rejected := _first_gap(renamed, compiler):
            yield rejected.shows(gaps.KeywordRejected(name))
            return
    known = [each.type for call in having for each in call.parameters if each.name == name]
    types = [*dict.fromkeys(known or _TYPES), *(_SEVERAL_OUTS if name == "out" else ())]
    for call in plain:
        if name in call.keywords or any(_types(other, name) == _types(call, name) for other in having):
            continue
        extended = (_adding(call, Parameter(name, shown, kind="keyword_only")) for shown in types)
        if rejected := _first_gap(extended, compiler):
            yield rejected.shows(_gap(name, call, having))
            return
    if not having:
        replaced = (
            call.taking([*by_position(call.parameters[:place]), Parameter(name, shown)])
            for call in plain
            for place, _ in places
            for shown in types
        )
        if rejected := _first_gap(replaced, compiler):
            yield rejected.shows(gaps.ArgumentRejected(name))


def _gap(name: str, call: Call, having: list[Call]) -> gaps.Gap:
    if not having:
        return gaps.ArgumentRejected(name)
    given = {each.name for each in call.required} | {name}
    supersets = [other for other in having if given <= {each.name for each in other.parameters}]
    needs = min(
        ([p.name for p in other.required if p.name not in given] for other in supersets), key=len, default=[]
    )
    if needs and name != "out":
        return gaps.NeedsCompanions(name, tuple(needs))
    shape = ", ".join(f"{each.name}: {each.type}" for each in call.required)
    return gaps.RejectedInForm(name, f"{call.subject.attribute}({shape})")


def _renamed(call: Call, place: int, names: tuple[str, ...]) -> Iterator[Call]:
    """The call with its parameters from `place` on under the names that Python has for them."""
    positional = [each for each in call.parameters if each.kind != "keyword_only"]
    if place < len(positional) and positional[place].kind == "positional_only":
        rest = [each for index, each in enumerate(positional[place:]) if not index or each.default is None]
        keywords = (Parameter(name, each.type) for name, each in zip(names, rest, strict=False))
        yield call.taking([*by_position(positional[:place]), *keywords])


def _missing_defaults(plain: list[Call], compiler: Compiler) -> Iterator[Shortfall]:
    counts = {count for call in plain for count in range(len(call.required), len(call.parameters) + 1)}
    for call in plain:
        fewer = len(call.required) - 1
        if fewer < 0 or fewer in counts:
            continue
        if rejected := _first_gap([call.taking(call.required[:-1])], compiler):
            counts.add(fewer)
            last = call.required[-1]
            yield rejected.shows(gaps.NoDefault(last.name if last.name in call.keywords else fewer + 1))


def _constants(proven: list[Call], compiler: Compiler) -> Iterator[Shortfall]:
    call = proven[0]
    for fixed in filter(literal_of, call.parameters):
        variable = structs.replace(fixed, type="bool", kind="keyword_only")
        if rejected := _first_gap([_adding(call, variable)], compiler):
            yield rejected.shows(gaps.MustBeConstant(fixed.name))


def _variadic_gap(name: str, proven: list[Call], compiler: Compiler) -> Iterator[Shortfall]:
    if any(each.kind == "variadic" for call in proven for each in call.parameters):
        return
    longest = max(proven, key=lambda call: len(call.required))
    given = by_position(longest.required)
    if spread := unpacked(longest.taking(longest.required)):
        if rejected := _first_gap([spread], compiler):
            yield rejected.shows(gaps.NotUnpackable(name))
    elif len(given) > 1 and given[-1].kind == "positional_only":
        more = longest.taking([*given, structs.replace(given[-1], name="another")])
        if rejected := _first_gap([more], compiler):
            yield rejected.shows(gaps.TooManyValues(name, len(given)))


def _adding(call: Call, parameter: Parameter) -> Call:
    return call.taking([*(each for each in call.required if each.name != parameter.name), parameter])


def _types(call: Call, without: str) -> list[str]:
    return [declared_type(each.type) for each in call.required if each.name != without]


def _first_gap(calls: Iterable[Call], compiler: Compiler) -> Rejected | None:
    """The refusal of the first of `calls` that Python accepts, if the compiler refuses it."""
    call = next(filter(eager.accepts, calls), None)
    result = call and compiler.compile(call.probe())
    return result if isinstance(result, Rejected) else None
