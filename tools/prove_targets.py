"""Compare `check` with the real coremltools, and with a replay of TVM's passes.

Exits with 1 if they disagree. TVM itself is not run: its newest package on PyPI has no Relay frontend.
"""

import contextlib
import io
import logging
import re
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import coremltools
import numpy as np
import torch
from coremltools.converters.mil.frontend.torch.utils import sanitize_op_kind
from proof_models import Sample, save_samples

from scriptref.backend import compat
from scriptref.config.targets import builtin_targets, load_target
from scriptref.validate import Verdict, check

_C: Any = torch._C
_IN_PLACE = re.compile(r".*[^_]_")
_NO_CONVERTER = re.compile(r"PyTorch convert function for op '(.*?)' not implemented")


@dataclass(frozen=True)
class Outcome:
    """What a runtime did: it took the model, lacked the `missing` operators, or had another `error`."""

    missing: frozenset[str] = frozenset()
    error: str = ""


def convert(sample: Sample) -> Outcome:
    dtype = np.float32 if sample.example.is_floating_point() else np.int32
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            coremltools.convert(
                compat.load(str(sample.path)),
                inputs=[coremltools.TensorType(shape=sample.example.shape, dtype=dtype)],
                convert_to="milinternal",
                minimum_deployment_target=coremltools.target.iOS17,
            )
    except Exception as error:  # Its converters raise what they like.
        missing = _NO_CONVERTER.search(str(error))
        return Outcome(frozenset([missing[1]])) if missing else Outcome(error=repr(error)[:120])
    return Outcome()


def replay_tvm(sample: Sample) -> Outcome:
    """The steps of `from_pytorch` in v0.19.0, up to its search for missing operators, on a real load."""
    module = compat.load(str(sample.path))
    graph = module.graph.copy()
    try:
        _C._jit_pass_onnx_function_substitution(graph)
        if not {value.type().kind() for value in graph.inputs()} & {"TupleType", "ListType"}:
            _C._jit_pass_lower_all_tuples(graph)
    except RuntimeError as error:
        return Outcome(error=repr(error)[:120])
    listed = load_target(builtin_targets()["tvm-relay"]).allowed
    kinds = compat.node_kinds(graph)
    return Outcome(frozenset(it for it in kinds if it not in listed and it.removesuffix("_") not in listed))


def compare(outcome: Outcome, verdict: Verdict, spell: Callable[[str], str]) -> str:
    if verdict.error or any(finding.kind == "uninspected" for finding in verdict.findings):
        return "DISAGREE: check can't inspect it"
    if outcome.error:
        return f"fails for another reason, and check {'passes' if verdict.ok else 'refuses'} it"
    if not outcome.missing and verdict.unrecognised and all(map(_IN_PLACE.fullmatch, verdict.unrecognised)):
        return "drops a late write in place, and check refuses it"
    if not outcome.missing:
        return "takes it, and check passes it" if verdict.ok else "DISAGREE: takes it, and check refuses it"
    if outcome.missing <= set(map(spell, verdict.unrecognised)):
        return "lacks an operator, and check names it"
    return "DISAGREE: lacks an operator that check doesn't name"


def prove(
    target: str, samples: list[Sample], run: Callable[[Sample], Outcome], spell: Callable[[str], str]
) -> bool:
    counts: Counter[tuple[str, str]] = Counter()
    for sample, verdict in zip(
        samples, check([it.path for it in samples], target=target).models, strict=True
    ):
        outcome = run(sample)
        result = compare(outcome, verdict, spell)
        counts[result, sample.kind] += 1
        if result.startswith("DISAGREE") or outcome.error:
            theirs = outcome.error or ", ".join(sorted(outcome.missing))
            print(f"  {sample.name!r}, {sample.kind}: {result}: {theirs} {list(verdict.unrecognised)}")
    kinds = list(dict.fromkeys(sample.kind for sample in samples))
    print(f"{target:56}" + "".join(f"{kind:>14}" for kind in kinds))
    for result in sorted({result for result, _ in counts}):
        print(f"{result:56}" + "".join(f"{counts[result, kind]:14}" for kind in kinds), flush=True)
    return not any(result.startswith("DISAGREE") for result, _ in counts)


def main() -> int:
    warnings.simplefilter("ignore")
    logging.disable()
    print(f"torch {torch.__version__}, coremltools {coremltools.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        samples = save_samples(Path(folder))
        agreed = [
            prove("coremltools", samples, convert, sanitize_op_kind),
            prove("tvm-relay", samples, replay_tvm, str),
        ]
    return int(not all(agreed))


if __name__ == "__main__":
    sys.exit(main())
