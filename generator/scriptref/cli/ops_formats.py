"""A listing of operators as text, a golden file or a C++ initializer."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from msgspec import structs

from scriptref.cli.terminal import as_json, report_line
from scriptref.models.listing import UNRESOLVED
from scriptref.text import counted, some_of
from scriptref.validate import Comparison, Listing

MAX_MODELS_NAMED = 4


def as_text(listing: Listing) -> str:
    lines: list[str] = []
    for name, needed in listing.needs.items():
        aside = [each for each in needed if each in listing.models[name].side_ops]
        lines += section(name, (each for each in needed if each not in aside))
        if aside:
            lines += section(f"{name}, only in hooks and forks", aside)
    if len(listing.needs) > 1:
        lines += section(f"Union of {len(listing.needs)} models", listing.needed)
    if listing.target:
        lines += comparison(listing, listing.target)
    return "\n".join(map(report_line, lines))


def comparison(listing: Listing, target: Comparison) -> Iterator[str]:
    yield from section(f"Missing from {target.name}", missing_lines(listing, target, target.missing))
    yield from section(f"Allowed by {target.name} and used by no model", target.unused)


def missing_lines(listing: Listing, target: Comparison, operators: Iterable[str]) -> Iterator[str]:
    reasons = dict.fromkeys(listing.unresolved, UNRESOLVED) | target.forbidden
    for operator in operators:
        forbidden = f" (forbidden: {reasons[operator]})" if operator in reasons else ""
        yield f"{operator}  used by {some_of(target.missing[operator], MAX_MODELS_NAMED)}{forbidden}"


def as_golden(listing: Listing) -> str:
    """The file has the torch version of most entries, and each of the others has its own."""
    [(version, _)] = Counter(listing.models[name].pytorch_version for name in listing.needs).most_common(1)
    models = {
        name: structs.replace(entry, pytorch_version=None) if entry.pytorch_version == version else entry
        for name, entry in listing.models.items()
    }
    golden = {"pytorch_version": version, "models": models, "union": listing.union}
    return as_json(golden | ({"target": listing.target} if listing.target else {}))


def as_cpp(listing: Listing) -> str:
    lines = [f"// {line}" for line in heading(listing)]
    return "\n".join([*lines, "{", *(f"    {_cpp(name)}," for name in listing.allowable), "}"])


def heading(listing: Listing) -> Iterator[str]:
    """Comments hold no name from a model or a file, so none can end the comment."""
    count, failed = len(listing.needs), len(listing.errors)
    yield f"The operators of {counted(count, 'model')}, listed by scriptref ops."
    if failed:
        yield f"Incomplete: {failed} more couldn't be listed."


def section(title: str, items: Iterable[str]) -> list[str]:
    lines = [f"  {item}" for item in items]
    return [f"{title} ({len(lines)}):", *lines]


def _cpp(name: str) -> str:
    return (
        '"'
        + "".join(chr(b) if re.fullmatch(rb"[\w:]", bytes([b])) else f"\\{b:03o}" for b in name.encode())
        + '"'
    )


FORMATS: dict[str, Callable[[Listing], str]] = {
    "text": as_text,
    "json": as_golden,
    "cpp": as_cpp,
}
