"""Which entries an error is about. templates/static/scriptref-explain.js does the same with the same data."""

import re
from typing import Self

from msgspec import Struct

from scriptref.catalog.records import Catalog, ErrorPattern
from scriptref.script.errors import CompilerError


class Clues(Struct, frozen=True):
    """All that recognising an error needs of a catalog."""

    patterns: tuple[tuple[str, ErrorPattern], ...]

    @classmethod
    def of(cls, catalog: Catalog) -> Self:
        return cls(tuple((name, each) for name, topic in catalog.topics.items() for each in topic.patterns))


def recognise(error: CompilerError, clues: Clues) -> list[str]:
    found = (name for name, pattern in clues.patterns if re.search(pattern.message, error.message))
    return list(dict.fromkeys(found))
