"""What an audit is asked and what it finds, and its findings as table rows."""

import json
import textwrap

from msgspec import Struct

from scriptref.catalog.records import DIFFERENCE_LABELS, Api, Difference
from scriptref.tables.config import Config
from scriptref.tables.rows import DifferenceRow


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
    comment = f"{DIFFERENCE_LABELS[found.kind]}: Python gives {found.eager}; TorchScript: {found.script}"
    inputs = ", ".join(
        f"{key if key.isidentifier() else _quoted(key)} = {_quoted(value)}"
        for key, value in row.inputs.items()
    )
    lines = [f"# {textwrap.shorten(comment, 300)}", "[[differences]]", f"api = {_quoted(row.api)}"]
    lines += [f"setup = {_quoted(row.setup)}"] if row.setup else []
    lines += [f"code = {_quoted(row.code)}", *([f"inputs = {{ {inputs} }}"] if inputs else [])]
    return "\n".join(lines) + "\n"


def coverage_toml(audit: Audit, release: str) -> str:
    names = "".join(f"    {_quoted(name)},\n" for name in audit.ran)
    head = "# The APIs whose results `scriptref audit` compared. Written by `scriptref audit --coverage`."
    return f'{head}\n\n[[audited]]\nsince = "{release}"\nuntil = "{release}"\napis = [\n{names}]\n'


def _quoted(text: str) -> str:
    # TOML's basic strings are JSON's.
    return json.dumps(text, ensure_ascii=False)
