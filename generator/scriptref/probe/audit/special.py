"""Cases for the APIs that made-up values don't suit, such as those on sparse or quantized tensors."""

import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from scriptref.config.reading import DATA, convert, read_toml
from scriptref.config.rows import DifferenceRow
from scriptref.probe.audit.records import Case


class _CallTable(Struct, frozen=True, forbid_unknown_fields=True):
    inputs: dict[str, str]
    calls: dict[str, str | tuple[str, ...]]


def cases(apis: Collection[str]) -> Iterator[Case]:
    """They are written as people write them, so that a rejection counts."""
    path = DATA / "audit" / "calls.toml"
    table = convert(read_toml(path), _CallTable, path, "")
    for api, calls in table.calls.items():
        for index, code in enumerate([calls] if isinstance(calls, str) else calls) if api in apis else ():
            code = code.replace("$f", api)
            used = set(re.findall(r"(?<![\w.'])\w+\b(?!=)", code))
            inputs = {key: value for key, value in table.inputs.items() if key.partition(":")[0] in used}
            yield Case(DifferenceRow(api=api, code=code, inputs=inputs), f"call-{index}")
