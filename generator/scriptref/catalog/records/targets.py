"""The record of a runtime."""

from typing import Literal

from msgspec import Struct, field

from scriptref.catalog.records.releases import Release


class Target(Struct, frozen=True):
    """A runtime: its allowlist, and how it reads a model. What is not allowed is refused.

    `missing` maps listed names that this torch doesn't have to near matches, and `models` maps the runtime's
    reference models to their operators.

    `version` is the runtime's own release, and `torch` the release that it loads models with. It `reads`
    all of a model's code, or only `forward` and the other `methods` that it calls, and runs `passes` on each
    graph before it looks at operators. With no `devices`, it takes any. It refuses an archive that has one of
    `refused_bytes` in any record. `schemas` declare its custom operators.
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

    def __post_init__(self) -> None:
        if both := sorted(self.forbidden.keys() & self.allowed):
            raise ValueError(f"both allowed and forbidden: {', '.join(both)}")
