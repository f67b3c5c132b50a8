"""The errors in a traceback, as people paste it from a terminal, a notebook, a test run or a chat."""

import re
from dataclasses import replace

from scriptref.script.errors import CompilerError, parse_error

MAX_LINE = 4000
MAX_CHAIN = 20

_COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b|\ufffd)\[[\d;]{0,24}m|\[[013][\d;]{0,24}m|\ufeff")
_MARGIN = re.compile(r"^(?:\[rank\d+\]: ?|(?:> ?)+|\d{4}-\d\d-\d\dT[\d:.]+Z )")
_PYTEST = re.compile(r"^E(?: {3}| *$)")
_TRACEBACK = re.compile(r"Traceback \(most recent call last\)|^During handling of|^The above exception was")
_RAISED = re.compile(r"^\s*(?:(?:\w+\.)*\w*(?:Error|Exception|Warning)|what\(\)):(?: +|$)")
_FRAME = re.compile(r'^\s*(?:File "?)?(\S[^":]*(?::\\[^":]*)?\.py)\b')
_RUN_TOGETHER = re.compile(
    r'(File "[^"]*", line \d+(?:, in \S+)?)'
    r"|\s(?=[\w.]{0,80}Error: |\w{1,40}::[\w.]{1,80}\(|The original call|The following variants)"
    r"|(?<=:) (?=Expected a|Argument \w+ not|Keyword argument|Could not match)"
)


def pasted_errors(text: str) -> list[CompilerError]:
    """Each exception of a chain, the last raised first. Text with no traceback is one error."""
    parts: list[list[str]] = [[]]
    for line in _lines(text):
        if _TRACEBACK.search(line):
            parts.append([])
        else:
            parts[-1].append(line)
    found = (_error(part, is_all=len(parts) == 1) for part in parts[-MAX_CHAIN:])
    return [error for error in found if error and error.message][::-1]


def _lines(text: str) -> list[str]:
    text = _COLOUR.sub("", text).replace("\xa0", " ").strip()
    if "\n" not in text and "\r" not in text:
        # A log wrote the error's repr, or a field of one line took the paste.
        text = text.replace("\\n", "\n").replace("\\'", "'").replace('\\"', '"')
    if "\n" not in text and "\r" not in text:
        text = _RUN_TOGETHER.sub(lambda found: f"\n{found[1]}\n" if found[1] else "\n", text)
    lines = [_MARGIN.sub("", line[:MAX_LINE]) for line in re.split(r"\r{0,2}\n|\r", text)]
    reported = [line[4:] for line in lines if _PYTEST.match(line)]
    return [line for line in reported or lines if not line.startswith("```")]


def _error(lines: list[str], is_all: bool) -> CompilerError | None:
    """What follows the exception's name. An excerpt of source may hold such a name too."""
    marked = next((index for index, line in enumerate(lines) if "<--- HERE" in line), len(lines))
    start = next((index for index, line in enumerate(lines[:marked]) if _RAISED.match(line)), None)
    if start is None:
        return parse_error("\n".join(lines)) if is_all else None
    error = parse_error("\n".join([_RAISED.sub("", lines[start]), *lines[start + 1 :]]))
    return replace(error, frames=tuple(found[1] for line in lines[:start] if (found := _FRAME.match(line))))
