"""How a user names a model and its calls. Reading these needs no torch."""

import ast
import re
from dataclasses import dataclass
from typing import Self

from scriptref.errors import InputError

DEFAULT_SECONDS = 60.0

# A Windows path has a colon of its own, and an expression may have any number.
_MODEL = re.compile(r"((?:[A-Za-z]:[\\/])?[^:]+):(.*\S.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class CallSpec:
    """With a `method`, `text` is a call of that. Without, it is a tuple of arguments for the model itself."""

    text: str
    method: str | None = None

    @classmethod
    def of_method(cls, text: str) -> Self:
        """From a call as Python writes it, such as `step(x, gain=3.0)`."""
        try:
            call = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError) as error:
            raise InputError(f"--call {text} is not Python: {error.args[0]}") from error
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise InputError(f"--call {text}: give a method's name and its arguments, such as step(x, 2.0)")
        return cls(text.strip(), call.func.id)

    def __str__(self) -> str:
        return f"{'--call' if self.method else '--inputs'} {self.text}"


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """`expression` and the calls are evaluated in the file or module `where`, after the code `prelude`."""

    where: str
    expression: str
    calls: tuple[CallSpec, ...] = ()
    prelude: str = ""

    @classmethod
    def parse(cls, text: str, calls: tuple[CallSpec, ...]) -> Self:
        if not (parts := _MODEL.fullmatch(text)):
            raise InputError(f'{text}: give WHERE:EXPRESSION, such as net.py:"Net(4)"')
        return cls(parts[1], parts[2], calls)

    def __str__(self) -> str:
        return self.expression if self.prelude else f"{self.where}:{self.expression}"
