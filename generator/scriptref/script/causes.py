"""Why the compiler refused, as typed records. No other code reads the compiler's sentences."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

CauseKind = Literal[
    "no_overload",
    "wrong_argument",
    "wrong_item",
    "unknown_keyword",
    "missing_argument",
    "extra_argument",
    "wrong_default",
    "no_attribute",
    "new_attribute",
    "failed_function_attribute",
    "unconvertible_attribute",
    "attribute_retyped",
    "invalid_constant",
    "no_member",
    "unknown_method",
    "unknown_index",
    "not_a_tensor",
    "undefined_name",
    "unset_in_branch",
    "variable_retyped",
    "branches_disagree",
    "returns_disagree",
    "wrong_return",
    "repeated_annotation",
    "unknown_type",
    "class_annotation",
    "python_value",
    "not_a_value",
    "not_a_condition",
    "unknown_length",
    "variable_index",
    "unsupported_syntax",
    "normalising_hook",
    "python_call",
    "wrong_type",
]

ABOUT_A_VARIABLE: tuple[CauseKind, ...] = ("variable_retyped", "unset_in_branch", "undefined_name")
ABOUT_ARGUMENTS: tuple[CauseKind, ...] = (
    *("no_overload", "wrong_argument", "unknown_keyword", "missing_argument", "extra_argument"),
)

_TYPE = r"[\w.]+(?:\[[\w.\[\](), ]*\])?(?: \(inferred\))?"
_SENTENCES: tuple[tuple[CauseKind, str], ...] = (
    ("no_overload", r"^Arguments for call are not valid"),
    ("wrong_argument", r"value of type '{wanted}' for argument '{name}' but instead found type '{found}'"),
    ("wrong_argument", r"Could not match type {found} to {wanted} in argument '{name}'"),
    ("wrong_argument", r"Expected (?P<wanted>IntList) but got (?P<found>Int)\b"),
    ("wrong_item", r"previously matched to type {wanted} is matched to type {found}"),
    ("unknown_keyword", r"Keyword argument {name} unknown"),
    ("missing_argument", r"Argument {name} not provided"),
    ("extra_argument", r"Expected at most \d+ argument"),
    ("wrong_default", r'default value of type {wanted} on parameter "{name}"'),
    ("no_attribute", r"Module '{found}' has no attribute '{name}'"),
    ("new_attribute", r"nonexistent attribute: {name}"),
    (
        "failed_function_attribute",
        r"Module '\w+' has no attribute '{name}' .*? reproduced here: (?P<found>.+)",
    ),
    ("unconvertible_attribute", r"^Could not cast attribute '{name}'"),
    ("attribute_retyped", r"attribute assignment\. Expected {wanted} but got {found}"),
    ("invalid_constant", r"'{found}' object in attribute '\w+\.{name}'"),
    ("no_member", r"'{found}' object has no attribute(?: or method)? '{name}'"),
    ("no_member", r"nonexistent attribute or method '{name}' of type '{found}'"),
    ("no_member", r"'(?P<found>type)' has no attribute '{name}'"),
    ("unknown_method", r"Unknown builtin op: aten::Tensor|not defined on builtin"),
    ("unknown_index", r"indexing tensor with unsupported index type '{found}'"),
    ("not_a_tensor", r"on a non-tensor type"),
    ("undefined_name", r"undefined value {name}"),
    ("unset_in_branch", r"\b{name} is not defined in the"),
    (
        "variable_retyped",
        r"Variable '{name}' (?:previously ha[sd]|is annotated with) type {wanted} .*? type {found}",
    ),
    ("variable_retyped", r"Type mismatch: {name} is set to type {wanted} in .*? and type {found}"),
    ("variable_retyped", r"Cannot re-assign '{name}'"),
    ("branches_disagree", r"true branch has type {wanted} but .*? has type {found}"),
    ("returns_disagree", r"returned a value of type {wanted} but this .*? value of type {found}"),
    ("wrong_return", r"annotated as having type {wanted} but is actually of type {found}"),
    ("repeated_annotation", r"already defined|must be declared"),
    ("unknown_type", r"because <class '{name}'> could not be resolved"),
    ("unknown_type", r"Unknown type name '{name}'"),
    ("class_annotation", r"Expected inferred type to be interface type for '{name}'"),
    ("class_annotation", r"^Unknown type annotation: '(?P<found>.+)'"),
    ("python_value", r"^python value of type '{found}' cannot be used"),
    ("python_value", r"\bon python value of type"),
    ("python_value", r"Python builtin"),
    ("not_a_value", r"^{found} cannot be used as a value"),
    ("not_a_condition", r"Could not cast value of type {found} to bool"),
    ("unknown_length", r"cannot statically infer"),
    ("variable_index", r"^Expected integer literal"),
    ("unsupported_syntax", r"\b{name} aren't supported"),
    ("normalising_hook", r"'(?P<name>WeightNorm|SpectralNorm)'"),
    ("python_call", r"Python function call '{name}'"),
    ("wrong_type", r"^'{found}' object is not"),
    ("wrong_type", r"^{found} cannot be used as an? (?!value)"),
    ("wrong_type", r"(?:call a value of type|, found|(?<!but) got|found) '?(?!type\b){found}"),
)
_FIELDS = {"name": r"(?:\w+|<varargs>)", "found": _TYPE, "wanted": _TYPE}
_PATTERNS = [
    (kind, re.compile(sentence.format_map({key: f"(?P<{key}>{each})" for key, each in _FIELDS.items()})))
    for kind, sentence in _SENTENCES
]
_UNIT = re.compile(r" \(of Python compilation unit at: \w+\)| at 0x[0-9a-f]+|___torch_mangle_\d+\.")
_PACKAGE = re.compile(r"__torch__\.(\w+\.)*(?=\w)")


@dataclass(frozen=True, slots=True)
class Cause:
    """`name` is the variable, attribute, argument or construct. `found` and `wanted` are types.

    A type is as the compiler prints it, with `None` for `NoneType`. `inferred` says that the Tensor among
    them is only what the compiler takes an unannotated parameter for.
    """

    kind: CauseKind
    name: str = ""
    found: str = ""
    wanted: str = ""
    inferred: bool = False

    def has_found(self, *names: str) -> bool:
        """Whether the type that was found is or holds one of these, such as `Optional`."""
        return self.kind != "failed_function_attribute" and bool(
            set(names) & set(re.findall(r"\w+", self.found))
        )


@lru_cache(1024)
def causes_in(message: str) -> tuple[Cause, ...]:
    """A failed call has a cause for each overload. A sentence that isn't known has none."""
    text = plain(message)
    found = (
        _cause(kind, {key: value or "" for key, value in match.groupdict().items()})
        for kind, pattern in _PATTERNS
        for match in pattern.finditer(text)
    )
    return tuple(dict.fromkeys(found))


def _cause(kind: CauseKind, parts: dict[str, str]) -> Cause:
    if kind == "failed_function_attribute":
        # What it found is the sentence of the function's own error.
        return Cause(kind, parts["name"], parts["found"])
    found, wanted = (
        parts.get(key, "").replace("NoneType", "None").replace(" (inferred)", "").rstrip(".")
        for key in ("found", "wanted")
    )
    return Cause(kind, parts.get("name", ""), found, wanted, "(inferred)" in "".join(parts.values()))


def plain(message: str) -> str:
    """The compiler's words, without what differs from run to run, and with classes by their short names."""
    return _PACKAGE.sub("", _UNIT.sub("", message))
