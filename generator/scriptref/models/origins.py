"""From a position in the saved code to the line that its author wrote, by the archive's debug records."""

import re
from bisect import bisect_right
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, Self

from msgspec.structs import replace

from scriptref.errors import InputError
from scriptref.models.archive import limits
from scriptref.models.archive.constants import offset_as_saved
from scriptref.models.archive.container import Container, open_container
from scriptref.models.archive.contents import Archive
from scriptref.models.archive.pickles import Built, read_pickle
from scriptref.models.description import Place
from scriptref.models.inspection import Position, Site

MAX_CODE_SHOWN = 200


@dataclass(frozen=True, slots=True)
class _Origin:
    """The Python source of a stretch of saved code: `text` starts at `first_line` of `file`."""

    file: str
    first_line: int
    text: bytes
    start: int


@dataclass(slots=True)
class Origins:
    """Debug records are large, so each is read only when a place in it is asked for."""

    archive: Archive
    _tables: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    _files: ExitStack = field(default_factory=ExitStack)
    _container: Container | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def container(self) -> Container:
        """The file, which is opened again only if it is needed, and then once."""
        self._container = self._container or self._files.enter_context(open_container(self.archive.path))
        return self._container

    def place(self, site: Site) -> Place:
        caller = self._place(site.caller, site.module) if site.caller else None
        place = self._place(site.position, site.module, caller) if site.position else Place(site.module)
        return replace(place, method=site.method)

    def _place(self, position: Position, module: str | None, caller: Place | None = None) -> Place:
        source = self.archive.sources[position.record]
        line = source.line_number(position.offset)
        saved = source.text[source.line_starts[line - 1] : source.line_starts[line]].encode("latin-1")
        origin = self._origin(position.record, offset_as_saved(source.text, position.offset))
        if origin is None:
            return Place(module, position.record, line, _shown(saved), caller)
        # For traced code, the text is a Python stack, and the line itself is not kept.
        if re.match(rb".*\(\d+\): \S+\n", origin.text):
            caller = caller or _traced_caller(origin.text.decode(errors="replace"), module)
            return Place(module, origin.file, origin.first_line, _shown(saved), caller)
        index = origin.text.count(b"\n", 0, origin.start)
        code = _shown(origin.text.split(b"\n")[index])
        return Place(module, origin.file, origin.first_line + index, code, caller)

    def _origin(self, record: str, offset: int) -> _Origin | None:
        # A model loads without its debug records, so a missing or damaged one only costs the original line.
        with suppress(InputError, OSError, LookupError, TypeError, ValueError):
            strings, entries = self._table(record)
            entry = entries[bisect_right(entries, offset, key=lambda entry: entry[0]) - 1]
            (text, file, first_line), start, _ = entry[1]
            if isinstance(text, Built):
                pieces = [strings[index] for index in text.state[0]]
                limits.enforce(sum(map(len, pieces)), limits.MAX_CODE_BYTES, "bytes of source")
                text, file = "".join(pieces), strings[file]
            match file, first_line, text, start:
                case str(), int(), str(), int() if file:
                    return _Origin(file, first_line, text.encode(errors="surrogateescape"), start)
        return None

    def _table(self, record: str) -> tuple[Any, Any]:
        """The strings and the entries of a debug record. In old archives, entries hold their strings."""
        if record not in self._tables:
            self._tables[record] = (), ()
            name = f"{record}.debug_pkl"
            value = read_pickle(self.container().read(name, limits.MAX_PICKLE_BYTES), name).value
            self._tables[record] = value[1:] if value[0] == "FORMAT_WITH_STRING_TABLE" else ((), value)
        return self._tables[record]


def _traced_caller(stack: str, module: str | None) -> Place | None:
    """For a line in torch's own code, the model's line that led there. The stack has the innermost first."""
    for depth, (file, line) in enumerate(re.findall(r"(?m)^(.*)\((\d{1,9})\): \S+$", stack)):
        if re.search(r"torch[/\\]jit[/\\]", file):
            break
        if not re.search(r"(^|[/\\])torch[/\\](nn[/\\]|\w+\.py$)", file):
            return Place(module, file, int(line)) if depth else None
    return None


def _shown(line: bytes) -> str:
    text = line.decode(errors="replace").strip()
    return text if len(text) <= MAX_CODE_SHOWN else f"{text[:MAX_CODE_SHOWN]}..."
