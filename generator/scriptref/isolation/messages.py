"""What a host tells its caller."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Advanced:
    done: int
    total: int


@dataclass(frozen=True, slots=True)
class Started:
    """A step that the caller ends after `seconds`, such as "importing mylib". An empty one ends the last."""

    what: str = ""
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Finished:
    result: Any


@dataclass(frozen=True, slots=True)
class Failed:
    error: Exception


Message = Advanced | Started | Finished | Failed
