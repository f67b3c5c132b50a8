"""`scriptref show`: one API or operator."""

import argparse
import shutil
import textwrap
from collections.abc import Iterable, Iterator

from scriptref import pipeline
from scriptref.catalog.fit import Fit, target_fit
from scriptref.catalog.lookup import resolve, suggest
from scriptref.catalog.producers import by_directness
from scriptref.catalog.records import (
    Api,
    Catalog,
    Condition,
    Difference,
    Operator,
    Signature,
    Target,
)
from scriptref.catalog.wording import describe_releases, release_notes
from scriptref.cli import options
from scriptref.cli.terminal import progress_bar, say
from scriptref.config.settings import load_config
from scriptref.errors import InputError

MAX_APIS = 30
_EVIDENCE = {"run": "compiled, and run beside Python", "compiled": "compiled, not run"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="such as F.gelu, Tensor.view, round or aten::index")
    parser.add_argument("--probes", action="store_true", help="print the code behind each verdict")
    options.add_catalog(parser)
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Asking torch") as progress:
        catalog = pipeline.catalog_for(arguments.catalog, load_config(arguments.config), progress)
    name = resolve(catalog, arguments.name)
    if name is None:
        near = suggest(catalog, arguments.name)
        hint = f" Did you mean {', '.join(near)}?" if near else ""
        raise InputError(f"there is no API or operator named {arguments.name}.{hint}")
    if name in catalog.apis:
        parts = _api(name, catalog.apis[name], catalog, arguments.probes)
    else:
        parts = _operator(name, catalog.operators[name], catalog)
    say("\n\n".join(filter(None, parts)))
    return 0


def _api(name: str, api: Api, catalog: Catalog, probes: bool) -> Iterator[str]:
    measured = [each.release for each in catalog.measured_releases]
    yield f"{name}: {api.status} ({api.title or api.kind}, torch {catalog.torch_version})"
    yield "" if api.usable else _section("Why", map(_wrapped, _why(api)))
    yield _section("Signatures", (each.text for each in api.signatures))
    yield _section("Differences from Python", map(_difference, api.differences))
    yield _section("Conditions", (_wrapped(each.text) for each in api.conditions))
    yield _section("Workaround", _workaround(api))
    scripted = sorted({op for each in api.signatures for op in each.ops})
    traced = sorted({op for each in api.signatures for op in each.traced_ops or ()})
    yield _section(
        "Operators",
        (
            _wrapped(f"{how}: {', '.join(ops)}")
            for how, ops in (("scripted", scripted), ("traced", traced))
            if ops
        ),
    )
    if api.usable:
        yield _section(
            "Targets", (_wrapped(_fit(api, key, target)) for key, target in catalog.targets.items())
        )
        yield f"Evidence: {_EVIDENCE.get(api.evidence, api.evidence)}"
    if api.releases:
        notes = [describe_releases(api.releases, measured), *release_notes(api, measured)]
        yield _wrapped(f"Releases: {'; '.join(notes)}")
    if probes:
        proofs: list[Api | Signature | Condition] = [api, *api.signatures, *api.conditions]
        yield _section("Probes", filter(None, (each.probe for each in proofs)))


def _why(api: Api) -> Iterator[str]:
    yield from [api.explanation] if api.explanation else []
    yield f"torch says: {api.message}" if api.message else str(api.reason)


def _workaround(api: Api) -> Iterator[str]:
    if api.rewrite:
        for label, code in (("Instead of: ", api.rewrite.instead_of), ("Write:      ", api.rewrite.write)):
            yield label + textwrap.indent(code, " " * len(label)).lstrip()
    if advice := api.rewrite.note if api.rewrite else api.workaround:
        yield _wrapped(advice)


def _difference(found: Difference) -> str:
    inputs = ", ".join(f"{name} = {value}" for name, value in found.inputs)
    lines = [
        found.code,
        *([f"with {inputs}"] if inputs else []),
        f"Python:      {found.eager}",
        f"TorchScript: {found.script}",
    ]
    head = _wrapped(f"{found.label.capitalize()}. {found.note}")
    return "\n".join([head, textwrap.indent("\n".join(lines), "  ")])


def _fit(api: Api, name: str, target: Target) -> str:
    fits = target_fit(api, name, set(target.allowed))
    ways = (("scripted", fits.scripted), ("traced", fits.traced))
    return f"{name}: {'; '.join(f'{how}, {_fit_words(fit)}' for how, fit in ways if fit)}"


def _fit_words(fit: Fit) -> str:
    blockers = ", ".join(fit.blockers)
    if fit.verdict == "some":
        return f"some signatures are blocked by {blockers}" if blockers else "fits in the form that was tried"
    return {"blocked": f"blocked by {blockers}", "caveats": "fits, with caveats", "fits": "fits"}[fit.verdict]


def _operator(name: str, operator: Operator, catalog: Catalog) -> Iterator[str]:
    measured = [each.release for each in catalog.measured_releases]
    what = "a structural node" if operator.structural else "an operator"
    where = "of" if operator.available else "of other releases, not of"
    yield f"{name}: {what} {where} torch {catalog.torch_version}"
    yield _wrapped(operator.description or "")
    overloads = []
    for each in operator.overloads:
        own = [describe_releases(each.releases, measured)] if each.releases != operator.releases else []
        overloads.append(
            "".join([each.schema, *(f"\n  {note}" for note in own + release_notes(each, measured))])
        )
    yield _section("Overloads", overloads)
    apis = by_directness(name, operator.apis, catalog)
    more = f", and {len(apis) - MAX_APIS} more" if len(apis) > MAX_APIS else ""
    yield _section("Produced by", [_wrapped(", ".join(apis[:MAX_APIS]) + more)] if apis else [])
    yield _section(
        "Targets", (_wrapped(f"{key}: {_listing(name, target)}") for key, target in catalog.targets.items())
    )
    yield f"Releases: {describe_releases(operator.releases, measured)}" if operator.releases else ""


def _listing(name: str, target: Target) -> str:
    if name in target.forbidden:
        return f"forbidden. {target.forbidden[name]}"
    return "allowed" if name in target.allowed else "not listed"


def _section(title: str, items: Iterable[str]) -> str:
    body = "\n".join(items)
    return f"{title}\n{textwrap.indent(body, '  ')}" if body else ""


def _wrapped(text: str) -> str:
    width = min(shutil.get_terminal_size((110, 24)).columns, 120) - 2
    return textwrap.fill(text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
