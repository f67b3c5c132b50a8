"""`scriptref diff`: what changed between two releases or two catalog files."""

import argparse
import json
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

import msgspec

from scriptref.catalog import load
from scriptref.catalog.changes import Code, Delta, SchemaText
from scriptref.catalog.diff import diff, diff_releases
from scriptref.catalog.history import Snapshot, load_history
from scriptref.cli.terminal import say
from scriptref.errors import InputError
from scriptref.versions import release_of

_SUBJECTS = {"api": "APIs", "operator": "operators", "overload": "overloads"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="A", help="a release, such as 2.4, or a supported-ops.json")
    parser.add_argument("new", metavar="B", help="another")
    parser.add_argument("--format", choices=_PRINTERS, default="text")


def run(arguments: argparse.Namespace) -> int:
    old, new = _snapshot(arguments.old), _snapshot(arguments.new)
    files = Path(arguments.old).is_file() and Path(arguments.new).is_file()
    changes = diff(old, new) if files else diff_releases(old, new)
    say("\n".join(_PRINTERS[arguments.format](old.torch_version, new.torch_version, changes)))
    return 0


def _snapshot(name: str) -> Snapshot:
    if Path(name).is_file() or not re.fullmatch(r"\d+\.\d+(\.\d+.*)?", name):
        return Snapshot.of(load(name))
    history = load_history()
    if release_of(name) not in history.releases:
        raise InputError(f"{name}: is not a measured release; those are {', '.join(history.releases)}")
    return history.snapshot(release_of(name))


def _groups(changes: tuple[Delta, ...]) -> Iterator[tuple[str, list[Delta]]]:
    for (breaking, kind, subject), group in groupby(
        changes, lambda each: (each.breaking, each.kind, each.subject)
    ):
        members = list(group)
        title = f"Breaking: {kind}" if breaking else kind.capitalize()
        yield f"{title} {_SUBJECTS[subject]} ({len(members)})", members


def _summary(changes: tuple[Delta, ...]) -> str:
    return (
        f"{len(changes)} changes, {sum(each.breaking for each in changes)} of them breaking."
        if changes
        else "No changes."
    )


def _text(old: str, new: str, changes: tuple[Delta, ...]) -> Iterator[str]:
    yield f"From torch {old} to {new}: {_summary(changes)}"
    for title, members in _groups(changes):
        yield f"\n{title}"
        yield from (
            f"  {each.name}" + (f": {'; '.join(map(str, each.details))}" if each.details else "")
            for each in members
        )


def _markdown(old: str, new: str, changes: tuple[Delta, ...]) -> Iterator[str]:
    yield f"# From torch {_escaped(old)} to {_escaped(new)}\n\n{_summary(changes)}"
    for title, members in _groups(changes):
        yield f"\n## {title}\n"
        for each in members:
            details = "; ".join("".join(map(_marked, detail.words())) for detail in each.details)
            yield f"- {_marked(Code(each.name))}{': ' * bool(details)}{details}"


def _marked(text: str) -> str:
    if isinstance(text, Code | SchemaText) and "`" not in text:
        return f"`{' '.join(text.splitlines())}`"
    return _escaped(text)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_<>\[\]&]", r"\\\g<0>", " ".join(text.split("\n")))


def _json(old: str, new: str, changes: tuple[Delta, ...]) -> Iterator[str]:
    yield json.dumps(
        {"from": old, "to": new, "changes": msgspec.to_builtins([each.record() for each in changes])},
        indent=1,
    )


_PRINTERS: dict[str, Callable[[str, str, tuple[Delta, ...]], Iterator[str]]] = {
    "text": _text,
    "json": _json,
    "markdown": _markdown,
}
