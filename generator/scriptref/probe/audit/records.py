"""What an audit is asked and what it finds, and its findings as table rows."""

import textwrap

import tomlkit
from msgspec import Struct

from scriptref.catalog.records import Api, Difference
from scriptref.config.rows import DifferenceRow
from scriptref.config.settings import Config


class AuditRequest(Struct, frozen=True):
    config: Config
    apis: dict[str, Api]


class Audit(Struct, frozen=True):
    """`ran` has the APIs whose results were compared, and `recorded` counts the findings that a table has."""

    ran: tuple[str, ...]
    calls: int
    recorded: int
    findings: tuple[tuple[DifferenceRow, Difference], ...]


def difference_toml(row: DifferenceRow, found: Difference) -> str:
    """A row to paste into a table, under a comment that says what it showed."""
    comment = f"{found.label}: Python gives {found.eager}; TorchScript: {found.script}"
    inputs = tomlkit.inline_table()
    inputs.update(row.inputs)
    keys = {"api": row.api, "setup": row.setup, "code": row.code, "inputs": inputs, "hangs": found.hangs}
    table = tomlkit.dumps({"differences": [{key: value for key, value in keys.items() if value}]})
    return f"# {textwrap.shorten(comment, 300)}\n{table}"


def coverage_toml(audit: Audit, release: str) -> str:
    names = tomlkit.array()
    names.extend(audit.ran)
    head = "# The APIs whose results `scriptref audit` compared. Written by `scriptref audit --coverage`."
    row = {"since": release, "until": release, "apis": names.multiline(True)}
    return f"{head}\n\n{tomlkit.dumps({'audited': [row]})}"
