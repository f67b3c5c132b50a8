"""Text from tables, models and torch never reaches a terminal as control codes."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """`text` with its control characters, other than tab and newline, written as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
