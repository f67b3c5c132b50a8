"""Compile one model's code, with schemas that this torch lacks if need be, and say what is in it."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from msgspec.structs import replace

from scriptref.backend import passes
from scriptref.config.libraries import shipped_libraries
from scriptref.config.targets import declared_operator
from scriptref.models import releases
from scriptref.models.archive.contents import NATIVE_CLASS, Archive, make_opaque
from scriptref.models.inspection import (
    UNRESOLVED_CALLS,
    Inspection,
    Question,
    Reading,
    SideCode,
    Site,
    Use,
)
from scriptref.models.inspector import calls, internals
from scriptref.models.inspector.operators import MAX_SITES, list_program
from scriptref.models.inspector.program import Program
from scriptref.script.errors import parse_error

# Right for most custom operators. A model that needs the guess is refused, but its other findings are exact.
_GUESSED_SIGNATURE = "(...) -> Tensor"
_MAX_MESSAGE = 300


def inspect_archive(archive: Archive, question: Question) -> tuple[Inspection, Program | None]:
    """The inspection, and the program if it compiled and is within the limits. May register operators."""
    program = _compile(archive, frozenset())
    if isinstance(program, Program):
        return _survey(program, question, ()), program
    return _with_borrowing(archive, question, program)


def _compile(archive: Archive, opaque: frozenset[str]) -> Program | str:
    try:
        return Program(archive, opaque)
    except Exception as error:  # C++ errors arrive as many types.
        return f"torch {torch.__version__} can't compile it: {reason(str(error))}"


def _survey(program: Program, question: Question, unregistered: tuple[str, ...]) -> Inspection:
    notable = UNRESOLVED_CALLS.union(unregistered)

    def locate(name: str) -> bool:
        if "." in name:
            return name.partition(".")[0] in question.restricted
        return name in notable or (question.allowed is not None and name not in question.allowed)

    reading = question.reading
    plain = reading == Reading()
    found = list_program(program, Reading(), locate if plain else notable.__contains__, question.overloads)
    found = replace(found, uses=calls.typed_uses(program))
    if plain:
        return found
    own = Program(program.archive, program.opaque) if passes.SPOILING in reading.passes else program
    try:
        return replace(found, read=list_program(own, reading, locate, question.overloads))
    except passes.PassFailed as error:
        return replace(found, read=Inspection(failure=f"{error.name} fails on it: {reason(error.message)}"))


def _with_borrowing(archive: Archive, question: Question, failure: str) -> tuple[Inspection, Program | None]:
    """Compile again with other releases' overloads, schemas given as text, and a guess for what is left."""
    uses = tuple(calls.untyped_uses(archive, calls.all_written(archive)))
    operators = sorted({use.call.operator for use in uses})
    unregistered = tuple(name for name in operators if not internals.is_registered(name))
    shipped = [schema for library in shipped_libraries().values() for schema in library.schemas]
    declared = _by_operator(shipped) | _by_operator(question.schemas)
    others = {
        name: declared[name]
        if name in unregistered and name in declared
        else releases.signatures_elsewhere(name, None if name in unregistered else torch.__version__)
        for name in operators
    }
    unknown = tuple(name for name in unregistered if not others[name])
    others |= dict.fromkeys(unknown, (_GUESSED_SIGNATURE,))

    signatures = [(name, signature) for name in operators for signature in others[name]]
    named = {name for text in (*shipped, *question.schemas) for name in NATIVE_CLASS.findall(text)}
    absent = {name for name in archive.native_classes() if not internals.has_class(name)}
    in_schemas = {name for _, text in signatures for name in NATIVE_CLASS.findall(text)}
    opaque = frozenset(
        name
        for name in absent | in_schemas
        if not internals.has_class(name) and (name in named or releases.naming(name))
    )
    lent = [internals.borrow_overload(name, make_opaque(text, opaque)) for name, text in signatures]
    program = _compile(archive, opaque) if any(lent) or opaque else failure
    if isinstance(program, Program):
        found = replace(_survey(program, question, unregistered), borrowed=True)
    else:
        # An error that follows from a wrong guess would only mislead.
        found = _as_written(archive, uses, failure if unknown and absent <= opaque else program)
    found = replace(
        found, unregistered=unregistered, unknown=unknown, unknown_classes=tuple(sorted(absent - opaque))
    )
    return found, program if isinstance(program, Program) else None


def _by_operator(schemas: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Each operator's schemas, from their first bracket on."""
    found: dict[str, tuple[str, ...]] = {}
    for schema in schemas:
        name = declared_operator(schema)
        found[name] = (*found.get(name, ()), schema[schema.find("(") :])
    return found


def _as_written(archive: Archive, uses: tuple[Use, ...], failure: str) -> Inspection:
    """What the text of the code says, when it doesn't compile."""
    sites: dict[str, list[Site]] = defaultdict(list)
    by_function: dict[str, set[str]] = defaultdict(set)
    for use in uses:
        sites[use.call.operator].append(use.site)
        by_function[archive.function_at(use.site.position)].add(use.call.operator)
    hooks = (
        SideCode(
            "state_hook", hook.name, archive.modules.get(hook.owner), tuple(sorted(by_function[hook.name]))
        )
        for hook in archive.state_hooks()
    )
    return Inspection(
        ops=tuple(sorted(sites)),
        side_code=tuple(hooks),
        sites={name: tuple(found[:MAX_SITES]) for name, found in sites.items()},
        uses=tuple({use.call: use for use in reversed(uses)}.values()),
        failure=failure,
    )


def reason(message: str) -> str:
    """torch's reason, without the overloads, suggestions and source that follow it."""
    return parse_error(message).message[:_MAX_MESSAGE].rstrip(".")
