"""Small pieces of a finding's text."""

import re
from pathlib import Path

MAX_MESSAGE = 400
_NOISE = re.compile(
    r" \(of Python compilation unit at: \w+\)| at 0x[0-9a-f]+|___torch_mangle_\d+\.|__torch__\.(\w+\.)*(?=\w)"
)


def shown_path(file: str) -> str:
    """From the current folder, for a file under it."""
    path = Path(file)
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else file


def plain(message: str) -> str:
    """The compiler's words, without what differs from run to run."""
    return _NOISE.sub("", message)


def tidied(message: str) -> str:
    """The same, cut to a length that is read."""
    text = plain(message)
    return text if len(text) <= MAX_MESSAGE else text[:MAX_MESSAGE].rpartition(" ")[0] + " ..."


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
