"""What a host is asked about some models."""

from dataclasses import dataclass

from scriptref.models.archive.contents import Archive
from scriptref.models.golden import HubModel
from scriptref.models.inspection import Extensions, Question


@dataclass(frozen=True, slots=True)
class InspectionRequest:
    models: tuple[Archive | HubModel, ...]
    extensions: Extensions
    question: Question
