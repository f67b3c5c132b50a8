"""The record of a runtime."""

from msgspec import Struct, field


class Target(Struct, frozen=True):
    """A runtime's allowlist. What is not allowed is refused.

    `missing` maps listed names that this torch doesn't have to near matches, and `models` maps the runtime's
    reference models to their operators.
    """

    allowed: tuple[str, ...]
    forbidden: dict[str, str]
    title: str = ""
    description: str = ""
    source: str = ""
    refuses_state_hooks: bool = False
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    models: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if both := sorted(self.forbidden.keys() & self.allowed):
            raise ValueError(f"both allowed and forbidden: {', '.join(both)}")
