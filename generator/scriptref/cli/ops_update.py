"""`scriptref ops --update`: add what models need to a target file."""

import codecs
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from scriptref.cli.ops_formats import missing_lines, section
from scriptref.cli.ops_toml import edited, toml_key
from scriptref.cli.terminal import report_line, say, warn
from scriptref.config.targets import TargetTable
from scriptref.errors import InputError
from scriptref.files import write_file
from scriptref.validate import Comparison, Listing


def update(
    path: Path, table: TargetTable, listing: Listing, found: Comparison, *, record: bool, check: bool
) -> int:
    """Make every change or none. With `record`, models that `[models]` doesn't have are added to it."""
    if barred := [name for name in found.missing if name in found.forbidden or name in listing.unresolved]:
        heading = f"{path} is unchanged, since the models need what it can't allow"
        _say(section(heading, missing_lines(listing, found, barred)))
        return 1
    needs = {toml_key(name): ops for name, ops in listing.needs.items()}
    unrecorded = [name for name in needs if name not in table.models]
    outdated = [
        name for name in needs if name in table.models and set(table.models[name]) != set(needs[name])
    ]
    models = {name: needs[name] for name in (*outdated, *(unrecorded if record else ()))}
    stale = bool(found.missing or models)
    if stale and not check:
        _edit(path, tuple(found.missing), models)
    state = (
        "is up to date." if not stale else "is stale; run this without --check." if check else "is updated."
    )
    _say([f"{path} {state}", *_changes(listing, found, list(models), check)])
    if table.models and unrecorded and not record:
        warn(f"[models] doesn't have {len(unrecorded)} of these models; --record adds them.")
    return int(stale and check)


def _changes(listing: Listing, found: Comparison, models: list[str], check: bool) -> Iterator[str]:
    if found.missing:
        yield from section("To allow" if check else "Allowed", missing_lines(listing, found, found.missing))
    if models:
        yield from section(f"{'To record' if check else 'Recorded'} in [models]", models)


def _edit(path: Path, allow: tuple[str, ...], models: dict[str, tuple[str, ...]]) -> None:
    try:
        # As bytes, since reading text would lose the line endings and the byte order mark.
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: can't be read: {error.strerror}") from error
    encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    try:
        before = data.decode(encoding)
        text = edited(before, allow, models)
        if _meaning(text) != _meaning(before, allow, models):
            raise ValueError("it would read otherwise than intended")
    except ValueError as error:
        raise InputError(f"{path}: can't be edited as it is laid out, and is unchanged: {error}") from error
    write_file(path, text.encode(encoding))


def _meaning(
    text: str, allow: Iterable[str] = (), models: Mapping[str, Iterable[str]] | None = None
) -> dict[str, Any]:
    """What a target file says, in any order, with these additions."""
    table = tomllib.loads(text)
    listed = {name: set(ops) for name, ops in {**table.get("models", {}), **(models or {})}.items()}
    return table | {"allowed": {*table["allowed"], *allow}, "models": listed}


def _say(lines: list[str]) -> None:
    say("\n".join(map(report_line, lines)))
