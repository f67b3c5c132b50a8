"""TorchScript's types as schemas spell them, and which of them the compiler accepts for which."""

import re
from dataclasses import dataclass
from functools import cache

from scriptref.catalog.versions import release_key

BOOLS_CONVERT_SINCE = (2, 3)
"""The one conversion that not every release makes. A test compares each with the installed compiler."""

_SIZED_LIST = re.compile(r"(.*)\[(\d*)\]")
_GENERIC = re.compile(r"(\w*)[(\[](.*)[)\]]")

_SAME_AS = {"Dimname": "str", "number": "Scalar", "None": "NoneType", "SymInt": "int", "SymBool": "bool"}
_NUMBERS = ("int", "float", "complex")
_CONCRETE = (*_NUMBERS, "bool", "str")
_ANY_OF = {"AnyListType": "List", "AnyTupleType": "Tuple", "AnyEnumType": "Enum", "AnyClassType": "__torch__"}
_CONVERSIONS = {"Tensor": (*_NUMBERS, "Scalar"), "Scalar": _NUMBERS, "str": ("Device",)}


@dataclass(frozen=True, slots=True)
class Type:
    """`size` is the 2 of `int[2]`, which takes a single int too."""

    name: str
    inner: tuple["Type", ...] = ()
    size: int | None = None

    @property
    def is_variable(self) -> bool:
        return self.name[:1].islower() and self.name not in _CONCRETE

    @property
    def required(self) -> "Type":
        """`T`, given `T?` or `T`."""
        return self.inner[0] if self.name == "Optional" else self


@cache
def parse_type(text: str) -> Type:
    text = text.strip()
    if text.endswith("?"):
        return Type("Optional", (parse_type(text[:-1]),))
    if sized := _SIZED_LIST.fullmatch(text):
        return Type("List", (parse_type(sized[1]),), int(sized[2]) if sized[2] else None)
    if generic := _GENERIC.fullmatch(text):
        # The fields of a named tuple are written `name : type`.
        inner = tuple(parse_type(part.rpartition(" : ")[2]) for part in _split(generic[2]))
        return Type(generic[1].removeprefix("Named") or "Tuple", inner)
    return Type(_SAME_AS.get(text, text))


def _split(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part for part in parts if part.strip()]


def is_subtype(actual: Type, formal: Type) -> bool:
    if formal.is_variable or actual.is_variable or formal.name == "Any":
        return True
    if actual.name in ("Optional", "Union"):
        members = (*actual.inner, Type("NoneType")) if actual.name == "Optional" else actual.inner
        return all(is_subtype(member, formal) for member in members)
    if formal.name in ("Optional", "Union"):
        is_none = formal.name == "Optional" and actual.name == "NoneType"
        return is_none or any(is_subtype(actual, member) for member in formal.inner)
    if formal.name in _ANY_OF:
        return actual.name.startswith(_ANY_OF[formal.name])
    if formal.name == "Scalar" and actual.name in _NUMBERS:
        return True
    # Lists and dicts can be changed, so a list of ints is not a list of scalars.
    return _alike(actual, formal, exact=formal.name in ("List", "Dict"))


def _alike(actual: Type, formal: Type, exact: bool) -> bool:
    if actual.is_variable or formal.is_variable:
        return True
    if actual.name != formal.name or len(actual.inner) != len(formal.inner):
        return False
    pairs = zip(actual.inner, formal.inner, strict=True)
    return all(_alike(one, other, exact) if exact else is_subtype(one, other) for one, other in pairs)


def converts(actual: Type, formal: Type, release: str) -> bool:
    """Whether the compiler takes `actual` for a parameter of type `formal`, as `tryMatchArgument` decides."""
    if is_subtype(actual, formal):
        return True
    wanted = formal.required
    if wanted.name == "List" and actual.name == "Tuple":
        return all(is_subtype(item, wanted.inner[0]) for item in actual.inner)
    if wanted.name == "List" and wanted.size is not None:
        return actual.name in ("int", "float") and actual.name == wanted.inner[0].name
    if actual.name == "bool":
        return wanted.name in ("int", "float", "Scalar") and release_key(release) >= BOOLS_CONVERT_SINCE
    return wanted.name in _CONVERSIONS.get(actual.name, ())
