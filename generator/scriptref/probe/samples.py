"""Find arguments on which a function or a module runs, by trying a few shapes and the `samples` table."""

import ast
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from msgspec import structs

from scriptref.config.tables import Tables
from scriptref.probe.calls import Call
from scriptref.probe.compiler import Compiler
from scriptref.probe.types import example_of
from scriptref.script.types import parse_type

MAX_CHOICES = 4


Shapes = Sequence[tuple[int, ...]]
SMALLEST_FIRST: Shapes = [(2,) * rank for rank in range(1, 6)]


def usual_shapes(name: str, size: int = 2) -> Shapes:
    """Shapes to try, the likeliest first: a batch of images, or of volumes for a name such as `conv3d`."""
    return [(size,) * rank for rank in ((5, 4, 3, 2, 1) if "3d" in name else (4, 3, 2, 1, 5))]


@cache
def with_shape(expression: str, shape: tuple[int, ...]) -> str:
    """`expression` with the variable `shape` written out."""
    lines = expression.strip().encode().splitlines(keepends=True)
    for use in _uses_of_shape(expression):
        line = lines[use.lineno - 1]
        lines[use.lineno - 1] = line[: use.col_offset] + str(shape).encode() + line[use.end_col_offset :]
    return b"".join(lines).decode()


@cache
def _uses_of_shape(expression: str) -> list[ast.Name]:
    """The last first, so that replacing one doesn't move the next."""
    nodes = ast.walk(ast.parse(expression.strip(), mode="eval"))
    uses = (node for node in nodes if isinstance(node, ast.Name) and node.id == "shape")
    return sorted(uses, key=lambda use: (use.lineno, use.col_offset), reverse=True)


class Samples:
    def __init__(self, tables: Tables, compiler: Compiler) -> None:
        self.compiler = compiler
        self.values: dict[str, tuple[str, ...]] = {}
        self.users: dict[str, tuple[str, ...]] = {}
        for row in tables.samples:
            known = self.users if row.is_users else self.values
            known.update({name: (*known.get(name, ()), *row.values) for name in row.parameters})

    def choices(self, variables: Sequence[tuple[str, str]]) -> Iterator[tuple[str, ...]]:
        """Expressions for variables, given as names and types. The table's values come before the type's.

        A user's values give further choices, and take none of ours away.
        """
        options = [self._options(name.rstrip("_"), shown) for name, shown in variables]
        yield from itertools.islice(itertools.product(*options), MAX_CHOICES)
        users = [self.users.get(name.rstrip("_")) for name, _ in variables]
        if any(users):
            mixed = (theirs or ours for theirs, ours in zip(users, options, strict=True))
            yield from itertools.islice(itertools.product(*mixed), MAX_CHOICES)

    def _options(self, name: str, shown: str) -> list[str]:
        # `size` is a list to most functions and an int to some, which Python won't always notice.
        listed = [
            each
            for each in self.values.get(name, ())
            if not (parse_type(shown).required.name == "int" and each.startswith("["))
        ]
        others = ["torch.ones(shape, dtype=torch.long)"] if shown == "Tensor" and not listed else []
        return [*listed, *filter(None, [example_of(shown)]), *others]

    def working(
        self,
        function: Callable[..., object],
        variables: Sequence[tuple[str, str]],
        shapes: Shapes = SMALLEST_FIRST,
    ) -> tuple[str, ...] | None:
        """The first expressions on whose values `function` doesn't raise."""
        for choice in self.choices(variables):
            for shape in shapes if any(map(_uses_of_shape, choice)) else shapes[:1]:
                expressions = tuple(with_shape(each, shape) for each in choice)
                try:
                    function(*self.compiler.values(expressions))
                except Exception:
                    continue
                return expressions
        return None

    def for_call(self, call: Call, shapes: Shapes) -> tuple[Call, tuple[str, ...]] | None:
        """The least of a call that runs, and its values. `interpolate` needs an optional argument."""
        listed = [each for each in call.parameters if each.default and each.name in self.values]
        for extra in [[], *([structs.replace(each, kind="keyword_only")] for each in listed[:1])]:
            least = call.taking([*call.required, *extra])
            if (values := self.working(self.function_of(least), least.variables(), shapes)) is not None:
                return least, values
        return None

    def function_of(self, call: Call) -> Any:
        """The call as a Python function of its variables."""
        return self.compiler.evaluate(
            f"lambda {', '.join(name for name, _ in call.variables())}: {call.expression()}"
        )
