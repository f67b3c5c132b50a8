"""A listing of operators as text, a golden file, a target file or a C++ initializer."""

import re
from collections.abc import Callable, Iterable, Iterator

from scriptref.cli.model_options import as_json, one_line
from scriptref.models import releases
from scriptref.validate import Comparison, Listing

MAX_MODELS_NAMED = 4
_UNRESOLVED = "A call that survives inlining can't be inspected."


def as_text(listing: Listing) -> str:
    listed = {name: entry for name, entry in listing.models.items() if not entry.error}
    lines: list[str] = []
    for name, entry in listed.items():
        lines += _section(name, entry.ops or ())
        if entry.side_ops:
            lines += _section(f"{name}, only in hooks and forks", entry.side_ops)
    if len(listed) > 1:
        lines += _section(f"Union of {len(listed)} models", listing.union)
    if listing.target:
        lines += comparison(listing.target)
    return "\n".join(map(one_line, lines))


def comparison(target: Comparison) -> Iterator[str]:
    missing = []
    for operator, models in target.missing.items():
        forbidden = f" (forbidden: {target.forbidden[operator]})" if operator in target.forbidden else ""
        missing.append(f"{operator}  used by {_some(models)}{forbidden}")
    yield from _section(f"Missing from {target.name}", missing)
    yield from _section(f"Allowed by {target.name} and used by no model", target.unused)


def as_golden(listing: Listing) -> str:
    golden = {
        "pytorch_version": releases.installed_version(),
        "models": listing.models,
        "union": listing.union,
    }
    return as_json(golden | ({"target": listing.target} if listing.target else {}))


def as_toml(listing: Listing) -> str:
    lines = [f"# {line}" for line in _heading(listing)]
    lines += _toml_array("allowed", listing.allowable)
    if unresolved := sorted(set(listing.union).difference(listing.allowable)):
        lines += ["", "[forbidden]", *(f"{_toml(name)} = {_toml(_UNRESOLVED)}" for name in unresolved)]
    lines += ["", "[models]"]
    for name, entry in listing.models.items():
        if not entry.error:
            lines += _toml_array(_toml(name), sorted(entry.all_ops))
    return "\n".join(lines)


def as_cpp(listing: Listing) -> str:
    lines = [f"// {line}" for line in _heading(listing)]
    return "\n".join([*lines, "{", *(f"    {_cpp(name)}," for name in listing.allowable), "}"])


def _heading(listing: Listing) -> Iterator[str]:
    """Comments hold no name from a model or a file, so none can end the comment."""
    failed = sum(bool(entry.error) for entry in listing.models.values())
    count = len(listing.models) - failed
    yield f"The operators of {count} model{'' if count == 1 else 's'}, listed by scriptref ops."
    if failed:
        yield f"Incomplete: {failed} more couldn't be listed."


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = [f"  {item}" for item in items]
    return [f"{title} ({len(lines)}):", *lines]


def _some(models: tuple[str, ...]) -> str:
    more = len(models) - MAX_MODELS_NAMED
    return ", ".join(models[:MAX_MODELS_NAMED]) + (f" and {more} more" if more > 0 else "")


def _toml_array(key: str, names: Iterable[str]) -> list[str]:
    return [f"{key} = [", *(f"    {_toml(name)}," for name in names), "]"]


def _toml(text: str) -> str:
    """A string in ASCII. A file name that isn't UTF-8 has surrogates, which TOML can't hold."""
    text = text.encode(errors="replace").decode()
    return '"' + re.sub(r'[^ -~]|["\\]', lambda match: f"\\U{ord(match[0]):08X}", text) + '"'


def _cpp(name: str) -> str:
    return (
        '"'
        + "".join(chr(b) if re.fullmatch(rb"[\w:]", bytes([b])) else f"\\{b:03o}" for b in name.encode())
        + '"'
    )


FORMATS: dict[str, Callable[[Listing], str]] = {
    "text": as_text,
    "json": as_golden,
    "toml": as_toml,
    "cpp": as_cpp,
}
