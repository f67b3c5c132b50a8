"""A report of `check` for a pull request: as Markdown, or as GitHub's annotations. Failures come first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from scriptref.cli.check_wording import against, reservations, tally, where_is
from scriptref.cli.terminal import one_line
from scriptref.models.load_ranges import describe as describe_range
from scriptref.text import counted, some_of
from scriptref.validate import Finding, Report, Verdict

MAX_NOTED = 5
_WORD_WITH_SIGNS = re.compile(r"(?<!\S)(?=\S*(?:[\\`*_\[\]<>&|~$@#]|::|://))\S+?(?=[.,;:]?(?:\s|$))")
_CAUSES = {
    "forbidden": "forbidden",
    "unrecognised": "not on the list",
    "unresolved_call": "survives inlining",
    "not_installed": "not registered",
    "does_not_load": "doesn't load",
}


@dataclass(slots=True)
class _Missing:
    """An operator that keeps models from passing, with the first finding about it."""

    finding: Finding
    models: dict[str, None] = field(default_factory=dict)
    causes: dict[str, None] = field(default_factory=dict)


def _missing_operators(report: Report) -> list[tuple[str, _Missing]]:
    """Those that the most models need come first."""
    missing: dict[str, _Missing] = {}
    for model in report.models:
        for finding in model.findings:
            if finding.operator:
                each = missing.setdefault(finding.operator, _Missing(finding))
                each.models[model.path] = each.causes[_CAUSES[finding.kind]] = None
    return sorted(missing.items(), key=lambda item: (-len(item[1].models), item[0]))


def _with_advice(finding: Finding) -> str:
    return " ".join(filter(None, [finding.message, finding.advice]))


def markdown(report: Report) -> str:
    return "\n".join(_markdown(report))


def _markdown(report: Report) -> Iterator[str]:
    yield f"## Models for {_prose(against(report))}: {tally(report)}"
    if missing := _missing_operators(report):
        yield from ("", "### Missing operators", "", "| Operator | Why | Needed by |", "|---|---|---|")
        for name, each in missing:
            cells = [_code(name), ", ".join(each.causes), ", ".join(map(_code, each.models))]
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    if rewrites := [
        (name, each.finding.alternatives[0]) for name, each in missing if each.finding.alternatives
    ]:
        yield from ("", "### What to write instead")
        for name, rewrite in rewrites:
            yield from ("", f"{_code(name)}:", "", *_block("\n".join(rewrite.lines())))
    sections = {
        "Unreadable": [model for model in report.models if model.error],
        "Refused": [model for model in report.models if model.findings],
        "Passed": [model for model in report.models if model.ok],
    }
    for title, models in sections.items():
        if models:
            yield from ("", f"### {title}", "")
            yield from (line for model in models for line in _item(model))
    for sentence in reservations(report):
        yield from ("", _prose(sentence))


def _item(model: Verdict) -> Iterator[str]:
    if model.error:
        yield f"- {_code(model.path)}: {_prose(model.error.removeprefix(f'{model.path}: '))}"
        return
    loads = f", loads on {describe_range(model.loads_on)}" if model.loads_on else ""
    yield f"- {_code(model.path)}: {counted(len(model.judged_ops), 'operator')}{loads}"
    for finding in model.findings:
        where = next(filter(None, map(where_is, finding.places)), "")
        yield f"  - {_prose(_with_advice(finding))}" + (f" First {_prose(where)}." if where else "")
    yield from (f"  - {_prose(note)}" for note in model.notes)


def _prose(text: str) -> str:
    """`text` as it reads. Words that hold Markdown's signs become code, where they need no escapes."""
    return _WORD_WITH_SIGNS.sub(lambda word: _code(word[0]), one_line(text))


def _code(text: str) -> str:
    text = one_line(text)
    padding = " " if "`" in text else ""
    return f"{_fence(text, 1)}{padding}{text}{padding}{_fence(text, 1)}"


def _block(text: str) -> list[str]:
    return [f"{_fence(text, 3)}text", text, _fence(text, 3)]


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def annotations(report: Report) -> str:
    return "\n".join(_annotations(report))


def _annotations(report: Report) -> Iterator[str]:
    for name, each in _missing_operators(report):
        message = f"{name}: {', '.join(each.causes)} ({against(report)}). Needed by {', '.join(each.models)}."
        if each.finding.kind != "unrecognised":
            message = f"{message}\n{_with_advice(each.finding)}"
        for alternative in each.finding.alternatives[:1]:
            message = "\n".join([message, *alternative.lines()])
        yield _command("error", message, f"Missing operator {name}", next(iter(each.models)))
    for model in report.models:
        if model.error:
            yield _command("error", model.error, "Unreadable model", model.path)
        for finding in model.findings:
            if not finding.operator:
                yield _command("error", f"{model.path}: {_with_advice(finding)}", "Refused model", model.path)
    for note in dict.fromkeys(note for model in report.models for note in model.notes):
        paths = [model.path for model in report.models if note in model.notes]
        yield _command("notice", f"{some_of(paths, MAX_NOTED)}: {note}", "Note", paths[0])
    summary = " ".join([f"For {against(report)}: {tally(report)}.", *reservations(report)])
    yield _command("notice", summary, "scriptref check")


def _command(level: str, message: str, title: str, path: str | None = None) -> str:
    """A workflow command. An entry of a golden file, `file.json#name`, is annotated on the file."""
    properties = {"file": re.sub(r"(?i)(?<=\.json)#.*", "", path)} if path else {}
    pairs = (f"{key}={_escaped(value, ':,')}" for key, value in (properties | {"title": title}).items())
    return f"::{level} {','.join(pairs)}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda found: f"%{ord(found[0]):02X}", text)
