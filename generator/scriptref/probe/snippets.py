"""Code from a table row, as a probe that can be run both ways."""

import ast
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

from scriptref.catalog.records import Difference, DifferenceKind, Example
from scriptref.config.rows import CodeRow, DifferenceRow
from scriptref.isolation.jobs import cpu_limit
from scriptref.probe import results
from scriptref.probe.compiler import Compiled, Compiler
from scriptref.probe.observations import Rejected
from scriptref.probe.types import type_of

# The processor time after which a scripted run is taken to go on for ever. Each build waits for each row
# that is known to hang, and would take microseconds if it didn't.
CPU_SECONDS = 5.0
CPU_SECONDS_IF_KNOWN = 0.06


@cache
def function_body(code: str) -> str:
    """An expression or some statements, as the body of a function whose first line is already indented."""
    code = textwrap.dedent(code).strip()
    statements = ast.parse(code).body
    if len(statements) == 1 and isinstance(statements[0], ast.Expr):
        code = f"return {code}"
    return textwrap.indent(code, "    ").lstrip()


@dataclass(frozen=True, slots=True)
class Snippet:
    row: CodeRow
    variables: tuple[tuple[str, str], ...]
    source: str
    compiler: Compiler

    @classmethod
    def of(cls, row: CodeRow, compiler: Compiler, code: str | None = None) -> Self:
        """The row's `code`, or other code on its inputs. Raises if an input doesn't evaluate."""
        variables = []
        for key, expression in row.inputs.items():
            name, _, annotation = key.partition(":")
            variables.append((name.strip(), annotation.strip() or type_of(compiler.evaluate(expression))))
        declared = ", ".join(f"{name}: {annotation}" for name, annotation in variables)
        setup = f"{row.setup.strip()}\n\n\n" if row.setup else ""
        source = f"{setup}def f({declared}):\n    {function_body(code or row.code)}\n"
        return cls(row, tuple(variables), source, compiler)

    @property
    def inputs(self) -> tuple[tuple[str, str], ...]:
        return tuple(
            (name, value) for (name, _), value in zip(self.variables, self.row.inputs.values(), strict=True)
        )

    @property
    def function(self) -> Callable[..., object]:
        function: Callable[..., object] = self.compiler.load(self.source).f
        return function

    def compile(self) -> Compiled | Rejected:
        return self.compiler.script(self.source)

    def arguments(self) -> list[object]:
        return self.compiler.values(self.row.inputs.values())

    def run(self, compiled: Compiled | None = None) -> results.Result:
        arguments = self.arguments()
        if not compiled:
            return results.run(self.function, arguments)
        known = isinstance(self.row, DifferenceRow) and self.row.hangs
        with cpu_limit(CPU_SECONDS_IF_KNOWN if known else CPU_SECONDS):
            return results.run(compiled.function, arguments)

    def example(self, eager: str, script: str) -> Example:
        return Example(self.row.code.strip(), self.inputs, self.source, eager, script)

    def difference(self, eager: str, script: str, kind: DifferenceKind, note: str = "") -> Difference:
        return Difference(self.row.code.strip(), self.inputs, self.source, eager, script, kind, note)

    def compare(self, compiled: Compiled, note: str = "") -> Difference | None:
        eager, script = self.run(), self.run(compiled)
        kind = results.difference(eager, script)
        if not kind:
            return None
        if eager.error or script.error or results.compare(eager.value, script.value):
            return self.difference(str(eager), str(script), kind, note)
        left = [
            f"{each}, leaving the inputs as {results.described(each.arguments)}" for each in (eager, script)
        ]
        return self.difference(left[0], left[1], kind, note)
