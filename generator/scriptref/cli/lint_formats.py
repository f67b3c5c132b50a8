"""A report of `lint`, for people and for GitHub."""

import textwrap
from collections.abc import Iterator

from scriptref.cli.terminal import one_line
from scriptref.lint.records import LintFinding, LintReport
from scriptref.lint.wording import counted

WIDTH = 110


def describe(report: LintReport, with_inputs: bool, written: bool) -> str:
    """A topic's cause and fix are given once, at its first finding. `written` says that `fixed` are done."""
    lines: list[str] = []
    explained = set()
    for finding in report.findings:
        lines += _finding(finding, explain=(finding.cause, finding.fix) not in explained)
        explained.add((finding.cause, finding.fix))
    for note in report.notes:
        lines += _wrapped("Note: ", note)
    if tracing := report.tracing:
        lines += _wrapped("", tracing.message)
        lines += (
            f"  {f'{each.file}:{each.line}: ' if each.file else ''}{each.message}" for each in tracing.hazards
        )
    if report.fixed:
        files = ", ".join(dict.fromkeys(each.file for each in report.fixed))
        lines.append(
            f"{'Fixed' if written else 'The diff fixes'} {counted(len(report.fixed), 'fault')} in {files}."
        )
    lines.append(_summary(report, with_inputs))
    return "\n".join(map(one_line, lines))


def _finding(finding: LintFinding, explain: bool) -> Iterator[str]:
    labels = ", ".join(filter(None, [finding.stage, finding.entry, "fixable" * finding.fixable]))
    yield f"{finding.file}:{finding.line}: {finding.severity}: {finding.message} [{labels}]"
    if finding.code:
        yield f"    {finding.code}"
    if explain:
        yield from _wrapped("  Cause: ", finding.cause)
        yield from _wrapped("  Fix:   ", finding.fix)
    yield ""


def _wrapped(label: str, text: str) -> list[str]:
    indent = " " * len(label)
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=label,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _summary(report: LintReport, with_inputs: bool) -> str:
    errors = [each for each in report.findings if each.severity == "error"]
    warnings = len(report.findings) - len(errors)
    tail = f", {counted(warnings, 'warning')}" if warnings else ""
    if report.ok and report.accepted is False:
        return f"It scripts, but can't be deployed there: {counted(len(errors), 'error')}{tail}."
    if report.ok:
        compared = "and gives Python's results" if with_inputs else "but was not run: that needs --inputs"
        return f"ok{tail}: it scripts, saves and loads, {compared}."
    fixable = sum(each.fixable for each in report.findings)
    advice = f" --fix has a rewrite for {fixable}." if fixable and not report.fixed else ""
    if not with_inputs:
        advice += " With --inputs, lint learns the real types, finds more, and can fix."
    return f"{counted(len(errors), 'error')}{tail}.{advice}"


def annotations(report: LintReport) -> str:
    """Workflow commands, which GitHub shows at the lines of a pull request."""
    lines = [
        f"::{each.severity} file={_property(each.file)},line={each.line},"
        f"title={_property(each.entry or each.stage)}::{_data(each.message, each.cause, each.fix)}"
        for each in report.findings
    ]
    tracing = [report.tracing.message] if report.tracing and report.tracing.serves else []
    return "\n".join([*lines, *(f"::notice::{_data(note)}" for note in (*report.notes, *tracing))])


def _data(*paragraphs: str) -> str:
    return "\n".join(filter(None, paragraphs)).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
