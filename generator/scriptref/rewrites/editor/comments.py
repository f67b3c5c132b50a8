"""Keep the comments that stood inside code that was replaced."""

import ast
import io
import tokenize
from collections import Counter
from difflib import SequenceMatcher

from scriptref.usercode.sources import first_line


def with_comments_kept(old: str, new: str) -> str:
    """`new`, with each comment that only `old` has on a line of its own, above what took its code's place."""
    old_lines, lines = (io.StringIO(text, newline="").readlines() for text in (old, new))
    comments = _comments(old_lines)
    lost = Counter(text for _, text in comments) - Counter(text for _, text in _comments(lines))
    if not lost:
        return new
    before, after = ([each.strip() for each in side] for side in (old_lines, lines))
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    statements = [each for each in ast.walk(ast.parse("".join(lines))) if isinstance(each, ast.stmt)]
    ending = old_lines[0][len(old_lines[0].rstrip("\r\n")) :] or "\n"
    above: dict[int, list[str]] = {}
    for line, text in comments:
        kind, _, _, start, _ = next(each for each in blocks if each[1] < line <= each[2])
        if kind != "equal" and lost[text] > 0:
            lost[text] -= 1
            holding = (each for each in statements if first_line(each) <= start + 1 <= (each.end_lineno or 0))
            above.setdefault(max(map(first_line, holding), default=1) - 1, []).append(text)
    for index, texts in above.items():
        indent = lines[index][: len(lines[index]) - len(lines[index].lstrip())]
        lines[index] = "".join(f"{indent}{text}{ending}" for text in texts) + lines[index]
    return "".join(lines)


def _comments(lines: list[str]) -> list[tuple[int, str]]:
    tokens = tokenize.generate_tokens(iter(each.rstrip("\r\n") + "\n" for each in lines).__next__)
    return [(each.start[0], each.string.rstrip()) for each in tokens if each.type == tokenize.COMMENT]
