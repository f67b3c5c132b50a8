"""Compare each verdict that the pages and `show` give with `check`'s, on a saved layer inside a parent.

Every signature in a catalog of the installed torch is scripted and traced. Exits with 1 if a verdict differs.
"""

import argparse
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from msgspec.structs import replace

from scriptref.backend import compat
from scriptref.backend.routes import TRACE
from scriptref.catalog import Api, Catalog, load
from scriptref.catalog.fit import TargetJudge
from scriptref.catalog.records import Signature
from scriptref.config.settings import load_config
from scriptref.models.archive.contents import read_archive
from scriptref.models.criteria import criteria_for
from scriptref.models.given import reading_of
from scriptref.models.inspection import Question
from scriptref.models.inspector.compiling import inspect_archive
from scriptref.models.judging import judge_archive
from scriptref.probe import modules, readings, tracing
from scriptref.probe.compiler import reloaded
from scriptref.probe.session import Session, open_session
from scriptref.probe.snippets import Snippet

Call = tuple[Callable[..., Any], list[Any]]


class Calling(torch.nn.Module):
    """Calls `child` with its `arguments`, of which those that hold tensors come from the caller."""

    def __init__(self, child: Callable[..., Any], arguments: list[Any]) -> None:
        super().__init__()
        self.child, self.arguments = child, arguments

    def forward(self, *tensors: Any) -> Any:
        given = iter(tensors)
        return self.child(*(next(given) if tracing.holds_tensors(each) else each for each in self.arguments))


def scripted_parent(signature: Signature, session: Session) -> Any:
    if "def build():" in signature.probe:
        child = reloaded(compat.script(session.compiler.load(signature.probe).build()))
    else:
        child = reloaded(compat.script(session.compiler.load(readings.usual_call(signature)).f))
    required = [each for each in child.forward.schema.arguments[1:] if not each.has_default_value()]
    declared = "".join(f", a{index}: {each.type.annotation_str}" for index, each in enumerate(required))
    passed = ", ".join(f"a{index}" for index in range(len(required)))
    # Modules of one class share their methods.
    parent = type("Parent", (torch.nn.Module,), {})()
    parent.child = child
    parent = compat.script(parent)
    parent.define(f"def forward(self{declared}):\n    return self.child({passed})\n")
    return parent


def traced_parent(function: Callable[..., Any], arguments: list[Any]) -> Any:
    layer = function if isinstance(function, torch.nn.Module) else Calling(function, arguments)
    tensors = list(filter(tracing.holds_tensors, arguments))
    with torch.no_grad():
        return TRACE.convert(Calling(layer, tensors).eval(), tensors, {})


def traced_call(name: str, signature: Signature, session: Session) -> Call:
    for row in session.tables.forms:
        if row.api == name and (snippet := Snippet.of(row, session.compiler)).source == signature.probe:
            return snippet.function, snippet.arguments()
    subject, row = session.subjects[name], session.module_rows.get(name)
    if subject.kind != "module":
        return tracing.sample_call(subject, signature, session.samples) or sys.exit(f"{name} has no call")
    module = session.compiler.load(signature.probe).build()
    required = [(each.name, each.type) for each in signature.parameters if each.default is None]
    build = modules.construction(subject, row, session.samples) or ""
    return module, session.compiler.values(modules.inputs_for(build, row, required, session.samples) or ())


def models_of(name: str, api: Api, session: Session) -> Iterator[tuple[Signature, bool, Any]]:
    """Each signature, with whether it is traced and its parent. That is an error if torch can't make one."""
    for signature in api.signatures:
        for traced in [False] * api.usable + [True] * (signature.traced_ops is not None):
            try:
                made = (
                    traced_parent(*traced_call(name, signature, session))
                    if traced
                    else scripted_parent(signature, session)
                )
                yield signature, traced, made.save_to_buffer()
            except Exception as error:  # Such as a parameter of a class that only its own probe can name.
                yield signature, traced, error


def compare(catalog: Catalog, names: list[str], path: Path) -> Counter[str]:
    session, counts = open_session(load_config(folder=path.parent)), Counter[str]()
    judges = {name: TargetJudge(name, catalog) for name in catalog.targets}
    # A layer is not what a host calls.
    targets = {name: replace(each, calls=()) for name, each in catalog.targets.items()}
    for name in names:
        api = catalog.apis[name]
        for signature, traced, saved in models_of(name, api, session):
            if isinstance(saved, Exception):
                counts["forms that can't be put in a parent"] += 1
                print(f"skipped {name}, {traced=}: {' '.join(str(saved).split())[:100]}")
                continue
            path.write_bytes(saved)
            archive = read_archive(path)
            for key, target in targets.items():
                inspection = inspect_archive(archive, Question(reading_of(target), None, target.schemas))[0]
                verdict = judge_archive(name, archive, inspection, criteria_for(target, key, None, None))
                both = judges[key].fit(replace(api, signatures=(signature,)))
                fit = both.traced if traced else both.scripted
                same = fit is not None and fit.in_some_form == verdict.ok
                counts["agree" if same else "DIFFER"] += 1
                if not same:
                    causes = [each.operator or each.message for each in verdict.findings]
                    print(f"DIFFER {name} {signature.text[:60]!r}, {traced=}, {key}: {fit}; check: {causes}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path)
    parser.add_argument("names", nargs="*", help="APIs (default: all)")
    arguments = parser.parse_args()
    catalog = load(arguments.catalog)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        counts = compare(catalog, arguments.names or list(catalog.apis), Path(folder, "model.pt"))
    print(dict(counts))
    return int("DIFFER" in counts or not counts["agree"])


if __name__ == "__main__":
    sys.exit(main())
