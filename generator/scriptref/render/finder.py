"""The index that the search box loads. It is a script, since a page on `file://` can't fetch JSON."""

import json
from collections.abc import Callable

from scriptref.catalog.lookup import ABBREVIATIONS, IMPLIED_PREFIXES
from scriptref.render.entries import ApiEntry, OperatorEntry
from scriptref.render.links import anchor
from scriptref.render.reference import Reference
from scriptref.render.releases import covers, status_in

INDEX_FILE = "scriptref-index.js"
_EXCERPT = 240


def index_script(reference: Reference, url_of: Callable[[str], str | None]) -> bytes:
    """`url_of` gives the page that holds an entry, relative to the root of the site."""
    records = [
        *(_api(entry, reference.measured) for entry in reference.apis.values()),
        *(_operator(entry, reference) for entry in reference.operators.values()),
    ]
    # Most values recur, so a row holds their positions in one list.
    values: dict[object, int] = {}
    rows = [
        [values.setdefault(value, len(values)) for value in (name, anchor(str(name)), url, *rest)]
        for name, *rest in records
        if (url := url_of(str(name))) is not None
    ]
    index = {
        "fields": ["name", "anchor", "page", *_FIELDS],
        "values": list(values),
        "rows": rows,
        "targets": list(reference.catalog.targets),
        "releases": reference.measured,
        "abbreviations": ABBREVIATIONS,
        "prefixes": IMPLIED_PREFIXES,
    }
    return f"window.scriptrefIndex = {json.dumps(index, separators=(',', ':'))};\n".encode()


_FIELDS = ("namespace", "status", "title", "reason", "workaround", "messages", "fits", "history")
"""`fits` has a verdict for each target, and `history` a status for each release."""


def _api(entry: ApiEntry, measured: tuple[str, ...]) -> tuple[object, ...]:
    api = entry.api
    messages = (api.message, *(condition.message for condition in api.conditions))
    return (
        entry.name,
        entry.namespace,
        api.status,
        api.title,
        _excerpt(api.explanation or api.reason),
        _excerpt(api.workaround or (f"`{api.rewrite.write}`" if api.rewrite else None)),
        tuple(message.strip().partition("\n")[0][:_EXCERPT] for message in messages if message),
        tuple(fit.scripted and fit.scripted.verdict for fit in entry.fits),
        tuple(status_in(api, release) for release in measured),
    )


def _operator(entry: OperatorEntry, reference: Reference) -> tuple[object, ...]:
    operator = entry.operator
    return (
        entry.name,
        entry.name.partition("::")[0] + "::",
        "operator" if operator.available else "absent",
        None,
        _excerpt(operator.description),
        None,
        (),
        tuple("allowed" if name in entry.allowed_by else None for name in reference.catalog.targets),
        tuple("operator" if covers(operator.releases, release) else None for release in reference.measured),
    )


def _excerpt(text: str | None) -> str | None:
    return f"{text[:_EXCERPT]}…" if text and len(text) > _EXCERPT else text
