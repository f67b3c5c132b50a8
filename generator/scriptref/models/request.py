"""What a host is asked about some models."""

from dataclasses import dataclass

from scriptref.models.archive.contents import Archive
from scriptref.models.golden import HubModel
from scriptref.models.inspection import Extensions


@dataclass(frozen=True, slots=True)
class Request:
    """Sites are wanted for the operators outside `allowed`. `advise` asks what a trace would record."""

    models: tuple[Archive | HubModel, ...]
    extensions: Extensions
    allowed: frozenset[str] | None
    advise: bool
