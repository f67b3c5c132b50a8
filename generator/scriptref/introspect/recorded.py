"""Run the table rows that claim something: differences, rules and workarounds."""

from collections.abc import Sequence
from functools import partial

from scriptref.catalog.records import Difference, Rewrite, Rule
from scriptref.introspect import modules, results
from scriptref.introspect.compiler import Compiled, Compiler
from scriptref.introspect.snippets import Snippet, function_body
from scriptref.introspect.workers import Died, run_keyed
from scriptref.tables.observations import Rejected
from scriptref.tables.rows import DifferenceRow, RuleRow, WorkaroundRow


def differences(
    rows: Sequence[DifferenceRow], compiler: Compiler, timeout: float
) -> list[Difference | Died | None]:
    """Run some rows in workers of their own."""
    found = run_keyed([({i: partial(difference, row, compiler) for i, row in enumerate(rows)}, 200)], timeout)
    fatal = {
        i: partial(fatal_difference, rows[i], died, compiler)
        for i, died in found.items()
        if isinstance(died, Died) and died.crashed
    }
    return list((found | run_keyed([(fatal, 200)], timeout)).values())


def difference(row: DifferenceRow, compiler: Compiler) -> Difference | None:
    """None if the row shows no difference, as when torch has fixed it or no longer compiles it."""
    snippet = Snippet.of(row, compiler)
    compiled = snippet.compile()
    return (
        snippet.compare(compiled, row.note) if isinstance(compiled, Compiled) and not row.intended else None
    )


def fatal_difference(row: DifferenceRow, died: Died, compiler: Compiler) -> Difference:
    """The difference for a row whose worker crashed. If it is Python that crashes, so does this."""
    snippet = Snippet.of(row, compiler)
    return snippet.difference(str(snippet.run()), died.message, "kills_process", row.note)


def rule(row: RuleRow, compiler: Compiler) -> Rule | None:
    """None if Python and TorchScript now give the same."""
    snippet = Snippet.of(row, compiler)
    compiled = snippet.compile()
    script = (
        f"doesn't compile: {compiled.message}"
        if isinstance(compiled, Rejected)
        else str(snippet.run(compiled))
    )
    eager = str(snippet.run())
    return Rule(row.title, row.text, snippet.example(eager, script)) if eager != script else None


def workaround(row: WorkaroundRow, compiler: Compiler) -> Rewrite | str:
    """The checked rewrite, or why it failed."""
    original, rewritten = Snippet.of(row, compiler, row.instead_of), Snippet.of(row, compiler)
    if row.module:
        source, eager, script = _run_modules(row, original)
    elif isinstance(compiled := rewritten.compile(), Rejected):
        return f"it doesn't compile: {compiled.message}"
    else:
        source, eager, script = rewritten.source, original.run(), rewritten.run(compiled)
    if eager.error or results.difference(eager, script):
        return f"Python gives {eager}, and the workaround {script}"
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
