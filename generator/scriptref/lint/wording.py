"""Small pieces of a finding's text."""

import re
from pathlib import Path

MAX_MESSAGE = 400
MISMATCH = re.compile(
    r"Expected a value of type '([^']+)' for argument '([^']+)' but instead found type '([^']+)'"
)
_MISCOUNT = re.compile(r"Keyword argument \w+ unknown|Argument \w+ not provided")
_BAD_CALL = "Arguments for call are not valid."
_REASONS = 3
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


def condensed(message: str) -> str:
    """A failed call complains once for each overload. This says once what each argument should be."""
    if not message.startswith(_BAD_CALL):
        return re.sub(r" [Aa]t(?: File \"<draft.*)?$", "", message)
    wanted: dict[tuple[str, str], dict[str, None]] = {}
    for expected, name, found in MISMATCH.findall(message):
        wanted.setdefault((name, found), {})[expected] = None
    reasons = [each[0].lower() + each[1:] for each in _MISCOUNT.findall(message)]
    reasons += [
        f"`{name}` takes {' or '.join(types)}, not {found}" for (name, found), types in wanted.items()
    ]
    return f"no overload fits: {'; '.join(list(dict.fromkeys(reasons))[:_REASONS])}" if reasons else message


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def one(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeio' else 'a'} {noun}"
