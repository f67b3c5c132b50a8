"""Judge saved models, and list their operators. torch runs in another process, and only for saved models."""

from scriptref.config.suggestions import Suggestion
from scriptref.models.archive.making import ExampleInput
from scriptref.models.checking import check
from scriptref.models.description import Method, MethodParameter, Place, ResultDtypes
from scriptref.models.golden import Entry
from scriptref.models.inspection import SideCode
from scriptref.models.listing import Comparison, Listing, list_operators
from scriptref.models.records import Bound, Finding, ModelWarning, Report, Verdict

__all__ = [
    "Bound",
    "Comparison",
    "Entry",
    "ExampleInput",
    "Finding",
    "Listing",
    "Method",
    "MethodParameter",
    "ModelWarning",
    "Place",
    "Report",
    "ResultDtypes",
    "SideCode",
    "Suggestion",
    "Verdict",
    "check",
    "list_operators",
]
