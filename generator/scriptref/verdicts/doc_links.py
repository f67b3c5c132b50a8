"""Where an API's eager documentation is. Only an anchor that was seen to exist is linked to."""

from functools import cache
from pathlib import Path

import msgspec


def eager_docs(name: str) -> str | None:
    pattern = _patterns().get(name)
    return pattern and pattern.replace("{}", name.removeprefix("builtins."))


@cache
def _patterns() -> dict[str, str]:
    """`tools/update_doc_links.py` writes the file: for each pattern of a URL, the names that have it."""
    listed = msgspec.json.decode(Path(__file__).with_suffix(".json").read_bytes(), type=dict[str, list[str]])
    return {name: pattern for pattern, names in listed.items() for name in names}
