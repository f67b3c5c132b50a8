"""The record of a topic: one rule of the language, or one cause of errors."""

from typing import Literal

from msgspec import Struct

from scriptref.catalog.records.releases import Releases

Stage = Literal["compile", "save", "load", "run", "result"]

STAGE_LABELS: dict[Stage, str] = {
    "compile": "doesn't compile",
    "save": "compiles, and can't be saved",
    "load": "saves, and can't be loaded",
    "run": "compiles, and raises when it runs",
    "result": "runs, and gives another result than Python",
}
"""The words for how an example goes wrong."""


class ErrorPattern(Struct, frozen=True, omit_defaults=True):
    """The shape of an error, as regular expressions that must all be found. An empty one asks nothing.

    `message` is searched in torch's words, `code` in what it underlined, and `line` in the line of that. If
    the error is in a library, they are the user's, and `file` is searched in the paths on the way there.
    An error in saved code that is being loaded matches only a pattern whose `stage` is `load`.
    `api` names the entry that the error is about, with `{}` for the first group of `message`. The highest
    `rank` is the likeliest, and only those within one of it are given too. A negative one is a last resort.
    """

    message: str = ""
    code: str = ""
    line: str = ""
    file: str = ""
    stage: Literal["", "compile", "load", "run"] = ""
    api: str = ""
    rank: int = 0


class Topic(Struct, frozen=True):
    """`code` goes wrong at `stage`, where torch says or gives `outcome`. `rewrite` is the way to write it.

    Both are whole programs, and `model` is the expression that gives their function or module. It is called
    with `inputs`, and in Python gives `eager`. If there are `traced_on` inputs, `code` is traced on those
    and not scripted. `error` is all of torch's text, with its excerpts of source. A topic is not `checked`
    where a package that it `needs` is missing, and then has no `outcome`. `apis` are the entries that it
    concerns, and `words` are what people search for to find it.
    """

    title: str
    cause: str
    fix: str
    code: str
    outcome: str
    rewrite: str
    stage: Stage = "compile"
    model: str = "f"
    inputs: tuple[str, ...] = ()
    eager: str = ""
    error: str = ""
    traced_on: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    checked: bool = True
    patterns: tuple[ErrorPattern, ...] = ()
    apis: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    releases: Releases | None = None

    @property
    def label(self) -> str:
        return f"{'traced, it ' if self.traced_on else ''}{STAGE_LABELS[self.stage]}"
