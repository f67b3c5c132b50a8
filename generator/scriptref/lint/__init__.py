"""Find every fault in a model's own code, and rewrite the mechanical ones."""

from scriptref.lint.live import lint
from scriptref.lint.records import LintFinding, LintReport, Tracing, TracingHazard

__all__ = ["LintFinding", "LintReport", "Tracing", "TracingHazard", "lint"]
