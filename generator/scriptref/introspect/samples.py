"""Find arguments on which a function or a module runs, by trying a few shapes and the `samples` table."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from scriptref.introspect.compiler import Compiler
from scriptref.introspect.types import example_of
from scriptref.tables.rows import Tables

SHAPES = ((2, 2), (2, 2, 2), (2, 2, 2, 2), (2, 2, 2, 2, 2), (2,))
MAX_CHOICES = 6


class Samples:
    def __init__(self, tables: Tables, compiler: Compiler) -> None:
        self.compiler = compiler
        self.values = {name: row.values for row in tables.samples for name in row.parameters}

    def choices(self, variables: Sequence[tuple[str, str]]) -> Iterator[tuple[str, ...]]:
        """Expressions for variables, given as names and types. The table's values come before the type's."""
        options = [
            [*self.values.get(name.rstrip("_"), ()), *filter(None, [example_of(shown)])]
            for name, shown in variables
        ]
        return itertools.islice(itertools.product(*options), MAX_CHOICES)

    def working(
        self,
        function: Callable[..., object],
        variables: Sequence[tuple[str, str]],
        shapes: Sequence[tuple[int, ...]] = SHAPES,
    ) -> tuple[str, ...] | None:
        """The first expressions on whose values `function` doesn't raise."""
        for choice in self.choices(variables):
            for shape in shapes if any("shape" in each for each in choice) else shapes[:1]:
                expressions = tuple(each.replace("shape", str(shape)) for each in choice)
                try:
                    function(*self.evaluate(expressions))
                except Exception:
                    continue
                return expressions
        return None

    def evaluate(self, expressions: Sequence[str]) -> list[Any]:
        return [self.compiler.evaluate(each) for each in expressions]
