"""Run the table rows that claim something: differences, rules and workarounds."""

from collections.abc import Sequence

from msgspec import structs

from scriptref.catalog.records import Difference, Rewrite, Rule
from scriptref.config.rows import DifferenceRow, RuleRow, WorkaroundRow
from scriptref.errors import InputError
from scriptref.isolation.jobs import Lost
from scriptref.isolation.workers import Workers
from scriptref.probe import modules, results
from scriptref.probe.compiler import Compiled
from scriptref.probe.observations import Rejected
from scriptref.probe.session import Session
from scriptref.probe.snippets import Snippet, function_body


def with_fatal_differences(
    rows: Sequence[DifferenceRow], found: Sequence[Difference | Lost | None], workers: Workers[Session]
) -> list[Difference | Lost | None]:
    """What was `found` for each row, where a scripted run that crashed or hung is a difference too."""
    fatal = {
        index: (rows[index], lost)
        for index, lost in enumerate(found)
        if isinstance(lost, Lost) and lost.cause in ("crashed", "overran")
    }
    described = dict(zip(fatal, workers.map(_fatal_difference, fatal.values(), 200).results(), strict=True))
    return [described.get(index, each) for index, each in enumerate(found)]


def difference(row: DifferenceRow, session: Session) -> Difference | None:
    """None if the row shows no difference, as when torch has fixed it or no longer compiles it."""
    snippet = Snippet.of(row, session.compiler)
    compiled = snippet.compile()
    return (
        snippet.compare(compiled, row.note) if isinstance(compiled, Compiled) and not row.intended else None
    )


def _fatal_difference(fatal: tuple[DifferenceRow, Lost], session: Session) -> Difference:
    """If it is Python that crashes, so does this."""
    row, lost = fatal
    snippet = Snippet.of(row, session.compiler)
    found = snippet.difference(str(snippet.run()), lost.message, "kills_process", row.note)
    return structs.replace(found, hangs=lost.cause == "overran")


def rule(row: RuleRow, session: Session) -> Rule | None:
    """None if Python and TorchScript now give the same."""
    snippet = Snippet.of(row, session.compiler)
    compiled = snippet.compile()
    script = (
        f"doesn't compile: {compiled.message}"
        if isinstance(compiled, Rejected)
        else str(snippet.run(compiled))
    )
    eager = str(snippet.run())
    return Rule(row.title, row.text, snippet.example(eager, script)) if eager != script else None


def workaround(row: WorkaroundRow, session: Session) -> Rewrite:
    """The checked rewrite. Raises `InputError` with why it failed."""
    original, rewritten = Snippet.of(row, session.compiler, row.instead_of), Snippet.of(row, session.compiler)
    if row.module:
        source, eager, script = _run_modules(row, original)
    elif isinstance(compiled := rewritten.compile(), Rejected):
        raise InputError(f"it doesn't compile: {compiled.message}")
    else:
        source, eager, script = rewritten.source, original.run(), rewritten.run(compiled)
    if eager.error or results.difference(eager, script):
        raise InputError(f"Python gives {eager}, and the workaround {script}")
    return Rewrite(row.instead_of.strip(), row.code.strip(), rewritten.inputs, source)


def _run_modules(row: WorkaroundRow, snippet: Snippet) -> tuple[str, results.Result, results.Result]:
    setup = f"{row.setup.strip()}\n\n\n" if row.setup else ""
    before, after = (
        f"{setup}def build():\n    {function_body(code)}\n" for code in (row.instead_of, row.code)
    )
    load = snippet.compiler.load
    # `run` seeds the generator, so both modules get the same weights.
    eager = results.run(lambda *inputs: load(before).build().eval()(*inputs), snippet.arguments())
    script = results.run(
        lambda *inputs: modules.round_trip(load(after).build().eval())(*inputs), snippet.arguments()
    )
    return after, eager, script
