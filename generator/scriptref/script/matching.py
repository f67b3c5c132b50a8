"""Whether a saved call matches an overload, as the compiler's `tryMatchSchema` decides when it loads."""

from functools import cache

from msgspec import Struct

from scriptref.script.conversions import converts, is_subtype
from scriptref.script.schemas import Argument, Schema
from scriptref.script.types import Type, parse_type


class PassedArgument(Struct, frozen=True):
    """`type` is spelled as in a schema, and is None if the code didn't compile."""

    type: str | None
    keyword: str | None = None


class SavedCall(Struct, frozen=True):
    """A call as the saved code has it, which is what a loader must match with one of its overloads."""

    operator: str
    arguments: tuple[PassedArgument, ...]
    returns: tuple[str, ...] | None = None

    def __str__(self) -> str:
        typed = [(f"{it.keyword}=" if it.keyword else "") + (it.type or "?") for it in self.arguments]
        return f"{self.operator}({', '.join(typed)})"


def bind(call: SavedCall, schema: Schema, release: str) -> list[str] | None:
    """The names of the parameters that `call` gives values to. None if the overload doesn't take it."""
    positional = [argument.type for argument in call.arguments if not argument.keyword]
    keywords = {argument.keyword: argument.type for argument in call.arguments if argument.keyword}
    bound = []
    for index, parameter in enumerate(schema.arguments):
        if positional and not parameter.keyword_only:
            following = schema.arguments[index + 1 : index + 2]
            if all(it.keyword_only for it in following) and _spread(positional, parameter, release):
                positional.clear()
            elif not _takes(parameter.type, positional.pop(0), release):
                return None
        elif parameter.name in keywords:
            if not _takes(parameter.type, keywords.pop(parameter.name), release):
                return None
        elif parameter.default is None:
            return None
        else:
            continue
        bound.append(parameter.name)
    unused = keywords or (positional and not schema.variadic)
    return None if unused or not _returns_fit(call, schema) else bound


@cache
def _compiled(spelled: str) -> Type:
    return parse_type(spelled).erased()


def _takes(formal: Type, actual: str | None, release: str) -> bool:
    return actual is None or converts(_compiled(actual), formal, release)


def _spread(arguments: list[str | None], parameter: Argument, release: str) -> bool:
    """Whether the remaining arguments make the list that is wanted, as in `torch.zeros(2, 3)`."""
    formal = parameter.type
    if formal.name != "List" or formal.size is not None or formal.inner[0].is_variable:
        return False
    return all(it is None or converts(_compiled(it), formal.inner[0], release) for it in arguments)


def _returns_fit(call: SavedCall, schema: Schema) -> bool:
    """The code after a call relies on its results, so an overload with other results doesn't do."""
    if call.returns is None or Type("...") in schema.returns:
        return True
    pairs = zip(schema.returns, call.returns, strict=False)
    same_count = len(schema.returns) == len(call.returns)
    return same_count and all(is_subtype(given, _compiled(used)) for given, used in pairs)
