"""Judge saved models, and list their operators. torch runs in another process, and only for saved models."""

from scriptref.validate.checking import check
from scriptref.validate.golden import Entry
from scriptref.validate.inspection import SideCode
from scriptref.validate.listing import Comparison, Listing, list_operators
from scriptref.validate.records import Bound, Finding, Place, Report, Verdict

__all__ = [
    "Bound",
    "Comparison",
    "Entry",
    "Finding",
    "Listing",
    "Place",
    "Report",
    "SideCode",
    "Verdict",
    "check",
    "list_operators",
]
