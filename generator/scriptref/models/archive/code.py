"""The code records of an archive, read as text: what they define and which operators they call.

Python's parser can't read them: they may use its keywords as names, and nest deeper than it allows.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from scriptref.errors import InputError
from scriptref.models.archive import limits

# Each string may lack its end, so that no quote is scanned twice. torch refuses such a file.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|(?!""")[^\\])*+(?:""")?|"(?:\\.|[^"\\\n])*+"?|'''
    r"""'''(?:\\.|(?!''')[^\\])*+(?:''')?|'(?:\\.|[^'\\\n])*+'?|#(?! type:)[^\n]*""",
    re.DOTALL,
)
# A use of the constants in any other spelling would escape `Constants.rewrite`.
_NEVER_WRITTEN = re.compile(r"[^\n -~]|[#\\]|(?<![\w.])CONSTANTS\b(?!\.c(?:0|[1-9]\d{0,8})\b| :)")
_HEADER = re.compile(r"\s*(def|class) +(\w+) *(?:\( *(\w*))?")
_DEF = re.compile(r"\bdef\b")
_CALLEE = re.compile(r"""(?:(?<![\w.])(def |class )?([\w.]++)|[)\]}"]) ?\(|\bfor\b""")
_LITERAL_MAKERS = {"annotate", "complex", "float", "torch.device", "torch.Generator"}
_CALL = re.compile(r"(?<![\w.])(?:torch|ops\.(\w++))\.(\w++)\(")
_CALL_TOKEN = re.compile(rf"{_CALL.pattern}|(?<![\w.])(\w++)=(?!=)|[()\[\]{{}},]")
_BRACKET = re.compile(r"[()\[\]{}]")


@dataclass(frozen=True, slots=True)
class Definition:
    """A class, function or method. `owner` is the class of a method, and `base` that of a class."""

    name: str
    start: int
    owner: str = ""
    base: str = ""


@dataclass(slots=True)
class Written:
    """A call of an operator as the source spells it: the source has no overload names and no types."""

    operator: str
    start: int
    positional: int = 0
    keywords: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class CodeRecord:
    """One code record. Each character of `text` is a byte of it; `masked` has its strings blotted out."""

    record: str
    text: str
    masked: str
    line_starts: tuple[int, ...]
    definitions: tuple[Definition, ...]
    declarations: tuple[tuple[int, str], ...]
    """The signatures and class attributes, by offset."""

    def line_number(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def definition_at(self, offset: int) -> Definition | None:
        index = bisect_right(self.definitions, offset, key=lambda definition: definition.start)
        return self.definitions[index - 1] if index else None


def mask(text: str) -> str:
    """`text` with each string a run of quotes and each comment a run of spaces, of the same length."""
    return _STRING_OR_COMMENT.sub(lambda match: (" " if match[0][0] == "#" else '"') * len(match[0]), text)


def read_source(record: str, text: str) -> CodeRecord:
    masked = mask(text)
    starts = (0, *accumulate(len(line) + 1 for line in text.split("\n")))
    if odd := _NEVER_WRITTEN.search(masked):
        line = bisect_right(starts, odd.start())
        raise InputError(f"is damaged: {record}, line {line}, has {odd[0]!a} where torch never writes it")
    # torch's lexer would disregard this indent, and so find other blocks than the ones found here.
    if re.match(r"(?: *\n)*+ +[^ \n]", masked):
        raise InputError(f"is damaged: {record} starts with an indented line")
    module = record.removeprefix("code/").removesuffix(".py").replace("/", ".")
    return CodeRecord(record, text, masked, starts, *_outline(module, masked))


def _outline(module: str, masked: str) -> tuple[tuple[Definition, ...], tuple[tuple[int, str], ...]]:
    definitions, declarations = [], []
    owner = ""
    function_indent: int | None = None
    for start, blocks, indent, line in _statements(masked):
        in_function = function_indent is not None and indent > function_indent
        if not in_function or _DEF.search(line):
            declarations.append((start, line))
        if in_function:
            continue
        function_indent = None
        owner = owner if blocks else ""
        if header := _HEADER.match(line):
            name = f"{owner or module}.{header[2]}"
            if header[1] == "class":
                definitions.append(Definition(name, start, base=header[3] or ""))
                owner = name
            else:
                definitions.append(Definition(name, start, owner))
                function_indent = indent
    return tuple(definitions), tuple(declarations)


def _statements(masked: str) -> Iterator[tuple[int, int, int, str]]:
    """The offset, count of enclosing blocks, indent and text of each statement."""
    indents: list[int] = []
    start = end = open_brackets = 0
    for line in masked.split("\n"):
        end += len(line) + 1
        opened = line.count("(") + line.count("[") + line.count("{")
        if open_brackets + opened > limits.MAX_NESTING:
            steps = (1 if bracket in "([{" else -1 for bracket in _BRACKET.findall(line))
            limits.enforce(
                max(accumulate(steps, initial=open_brackets)), limits.MAX_NESTING, "nested brackets"
            )
        open_brackets += opened - line.count(")") - line.count("]") - line.count("}")
        if open_brackets > 0:
            continue
        statement = masked[start : end - 1]
        if text := statement.lstrip(" "):
            indent = len(statement) - len(text)
            while indents and indents[-1] >= indent:
                indents.pop()
            limits.enforce(len(indents), limits.MAX_NESTING, "nested blocks")
            yield start, len(indents), indent, statement
            indents.append(indent)
        start, open_brackets = end, 0


def require_literal_declarations(sources: Collection[CodeRecord]) -> None:
    """Refuse a default value or a class constant that is computed, which torch never writes.

    The compiler evaluates these, so they are the one place where compiling would run a model's code.
    """
    definitions = [definition for source in sources for definition in source.definitions]
    tuples = {definition.name for definition in definitions if definition.base == "NamedTuple"}
    tuples -= {definition.name for definition in definitions if definition.base != "NamedTuple"}
    allowed = _LITERAL_MAKERS | tuples
    for source in sources:
        for start, statement in source.declarations:
            tight = " ".join(statement.split()).replace(" .", ".").replace(". ", ".")
            if any(not call[1] and call[2] not in allowed for call in _CALLEE.finditer(tight)):
                raise InputError(
                    f"computes a default value or a constant in {source.record}, line "
                    f"{source.line_number(start)}, so compiling would run its code; torch never writes that"
                )


def count_calls(text: str) -> int:
    """About how many operators are called in some code. Each is a node, so this can refuse it uncompiled."""
    return len(_CALL.findall(mask(text)))


def written_calls(source: CodeRecord) -> Iterator[Written]:
    """Every call of an operator, whether or not it can be reached."""
    masked = source.masked
    open_calls: list[Written | None] = []
    argument_start = 0
    for token in _CALL_TOKEN.finditer(masked):
        call = open_calls[-1] if open_calls else None
        if token[2]:
            open_calls.append(Written(f"{token[1] or 'aten'}::{token[2]}", token.start()))
        elif token[3]:
            if call:
                call.keywords.append(token[3])
                call.positional -= 1
        elif token[0] in "([{":
            open_calls.append(None)
        elif open_calls:
            empty = not masked[argument_start : token.start()].strip() and masked[argument_start - 1] in "(,"
            if call and not empty:
                call.positional += 1
            if token[0] != "," and open_calls.pop() and call:
                yield call
        argument_start = token.end()
