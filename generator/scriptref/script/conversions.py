"""Which types the compiler accepts for which."""

from scriptref.script.types import Type
from scriptref.versions import release_key

BOOLS_CONVERT_SINCE = (2, 3)
"""The one conversion that not every release makes. A test compares each with the installed compiler."""

_NUMBERS = ("int", "float", "complex")
_ANY_OF = {"AnyListType": "List", "AnyTupleType": "Tuple", "AnyEnumType": "Enum", "AnyClassType": "__torch__"}
_CONVERSIONS = {"Tensor": (*_NUMBERS, "Number"), "Number": _NUMBERS, "str": ("torch.device",)}


def is_subtype(actual: Type, formal: Type) -> bool:
    if formal.is_variable or actual.is_variable or formal.name == "Any":
        return True
    if actual.name in ("Optional", "Union"):
        members = (*actual.inner, Type("None")) if actual.name == "Optional" else actual.inner
        return all(is_subtype(member, formal) for member in members)
    if formal.name in ("Optional", "Union"):
        is_none = formal.name == "Optional" and actual.name == "None"
        return is_none or any(is_subtype(actual, member) for member in formal.inner)
    if formal.name in _ANY_OF:
        return actual.name.startswith(_ANY_OF[formal.name])
    if formal.name == "Number" and actual.name in _NUMBERS:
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
        return wanted.name in ("int", "float", "Number") and release_key(release) >= BOOLS_CONVERT_SINCE
    return wanted.name in _CONVERSIONS.get(actual.name, ())
