"""Uses each Python name that release 0.2 documented, and prints what it gets."""

import json

import torch
import twolib

from scriptref import InputError
from scriptref.catalog import dumps, json_schema, load, loads, resolve
from scriptref.errors import InputError as SameError
from scriptref.lint import LintFinding, LintReport, Tracing, TracingHazard, lint
from scriptref.validate import Suggestion, check, list_operators

catalog = loads(dumps(load("catalog.json")))
api = catalog.apis[resolve(catalog, "twolib.Scale")]
report = lint(twolib.Masked(), (torch.ones(2, 3),), target=None, torch=None, catalog="catalog.json")
listing = list_operators(["golden.json"], target="runtime.toml", catalog=catalog)
[verdict] = check(["golden.json"], target="runtime.toml", torch="2.4", catalog=catalog).models
seen = {
    "api": [api.status, api.usable, bool(json_schema()), InputError is SameError],
    "lint": [report.ok, report.accepted, report.fixed, report.diff, report.tracing.serves],
    "findings": [[each.severity, each.stage, each.file, each.line, each.code] for each in report.findings],
    "records": [
        isinstance(report, LintReport) and isinstance(report.findings[0], LintFinding),
        isinstance(report.tracing, Tracing) and TracingHazard("entry", "message").line is None,
        isinstance(verdict.findings[0].alternatives[0], Suggestion),
    ],
    "listing": [listing.needs, listing.union, listing.target.missing, listing.target.unused],
    "check": [verdict.ok, verdict.unrecognised, verdict.findings[0].alternatives[0].write],
}
print(json.dumps(seen, indent=2))
