"""The record of a runtime."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from scriptref.catalog.records.releases import Release


def reading_name(passes: Sequence[str]) -> str:
    """A short name for a series of passes, under which signatures record what those leave."""
    return hashlib.sha256(" ".join(passes).encode()).hexdigest()[:8]


class HostCall(Struct, frozen=True, omit_defaults=True):
    """One way in which a runtime calls a method: with `arguments`, each `name: type`, by position.

    `returns` are the types that it can take back, where `Tuple[Tensor, ...]` is any tuple that starts with a
    tensor. `dtype` is that of the tensors that it passes, and `result_dtypes` those that it can read. `when`
    completes "It calls the model so". Reference models of the `model_types` of transformers are traced so.
    """

    arguments: tuple[str, ...]
    method: str = "forward"
    returns: tuple[str, ...] = ()
    dtype: str = ""
    result_dtypes: tuple[str, ...] = ()
    when: str = ""
    model_types: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [each.partition(":")[0].strip() for each in self.arguments]

    @property
    def types(self) -> list[str]:
        return [each.partition(":")[2].strip() for each in self.arguments]

    @property
    def terms(self) -> str:
        """What it passes and takes back, in words."""
        read = f", of {' or '.join(self.result_dtypes)}" if self.result_dtypes else ""
        passed = f"Its tensors are {self.dtype}. " if self.dtype else ""
        return (
            passed + (f"The result must be `{'` or `'.join(self.returns)}`{read}." if self.returns else "")
        ).strip()

    def __str__(self) -> str:
        return f"{self.method}({', '.join(self.names)})"


class Target(Struct, frozen=True):
    """A runtime: its allowlist, and how it reads a model. What is not allowed is refused.

    `missing` maps listed names that this torch doesn't have to near matches, and `models` maps the runtime's
    reference models to their operators.

    `version` is the runtime's own release, and `torch` the release that it loads models with. It `reads`
    all of a model's code, or only `forward` and the other `methods` that it calls, and runs `passes` on each
    graph before it looks at operators. With no `devices`, it takes any. It refuses an archive that has one of
    `refused_bytes` in any record. `schemas` declare its custom operators.

    A method must fit one of its `calls`. Of an operator in `overloads`, it has only those, where "" is the
    default one. `holds_for` says which of the runtime's releases all this is true of, and `prepare` how to
    make a model for it, with `prepare_code`. An exporter has an `opset`, and operators' `first_opsets`.
    `on_branches` is a warning for a model whose code has branches.
    """

    allowed: tuple[str, ...]
    forbidden: dict[str, str]
    title: str = ""
    description: str = ""
    source: str = ""
    refuses_state_hooks: bool = False
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    models: dict[str, tuple[str, ...]] = field(default_factory=dict)
    version: str = ""
    reads: Literal["all", "forward"] = "all"
    passes: tuple[str, ...] = ("inline",)
    torch: Release | None = None
    devices: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    refused_bytes: tuple[str, ...] = ()
    schemas: tuple[str, ...] = ()
    calls: tuple[HostCall, ...] = ()
    overloads: dict[str, tuple[str, ...]] = field(default_factory=dict)
    holds_for: str = ""
    on_branches: str = ""
    prepare: str = ""
    prepare_code: str = ""
    opset: int | None = None
    first_opsets: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if both := sorted(self.forbidden.keys() & self.allowed):
            raise ValueError(f"both allowed and forbidden: {', '.join(both)}")

    @property
    def called(self) -> tuple[str, ...]:
        """The methods that a model must have."""
        read = ["forward"] * (self.reads == "forward")
        return tuple(dict.fromkeys([*self.methods, *(call.method for call in self.calls), *read]))
