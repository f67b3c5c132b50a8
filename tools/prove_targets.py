"""Compare `check` with the real converters of Core ML, ONNX and OpenVINO, and with a replay of TVM's passes.

Exits with 1 if they disagree. TVM itself is not run: its newest package on PyPI has no Relay frontend.
"""

import argparse
import logging
import os
import re
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import converters
import torch
from converters import Outcome
from proof_models import Sample, save_samples

from scriptref.validate import Verdict, check

_IN_PLACE = re.compile(r".*[^_]_|prim::SetAttr")


def _as_coreml_spells(operator: str) -> str:
    from coremltools.converters.mil.frontend.torch.utils import sanitize_op_kind

    return str(sanitize_op_kind(operator))


def _as_onnx_spells(operator: str) -> str:
    return operator.removesuffix("_")


RUNTIMES: dict[str, tuple[Callable[[Sample], Outcome], Callable[[str], str]]] = {
    "coremltools": (converters.coreml, _as_coreml_spells),
    "onnx": (partial(converters.onnx, opset=20), _as_onnx_spells),
    "onnx-13": (partial(converters.onnx, opset=13), _as_onnx_spells),
    "onnx-9": (partial(converters.onnx, opset=9), _as_onnx_spells),
    "openvino": (converters.openvino, str),
    "tvm-relay": (converters.replay_tvm, str),
}


@contextmanager
def _silenced() -> Iterator[None]:
    """The exporter prints the whole graph from C++ when it fails, and some of the models print too."""
    sys.stdout.flush()
    kept = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            os.dup2(kept, 1)
            os.close(kept)


def compare(outcome: Outcome, verdict: Verdict, spell: Callable[[str], str]) -> str:
    if verdict.error or any(finding.kind == "uninspected" for finding in verdict.findings):
        return "DISAGREE: check can't inspect it"
    if outcome.error:
        return f"fails for another reason, and check {'passes' if verdict.ok else 'refuses'} it"
    if not outcome.missing and verdict.unrecognised and all(map(_IN_PLACE.fullmatch, verdict.unrecognised)):
        return "drops a write, and check refuses it"
    if not outcome.missing:
        return "takes it, and check passes it" if verdict.ok else "DISAGREE: takes it, and check refuses it"
    if outcome.missing <= set(map(spell, verdict.unrecognised)):
        return f"lacks an operator{' if sizes vary' * outcome.only_if_dynamic}, and check names it"
    return "DISAGREE: lacks an operator that check doesn't name"


def prove(
    target: str, samples: list[Sample], run: Callable[[Sample], Outcome], spell: Callable[[str], str]
) -> bool:
    counts: Counter[tuple[str, str]] = Counter()
    for sample, verdict in zip(
        samples, check([it.path for it in samples], target=target).models, strict=True
    ):
        with _silenced():
            outcome = run(sample)
        result = compare(outcome, verdict, spell)
        counts[result, sample.kind] += 1
        if outcome.error or result.startswith(("DISAGREE", "drops")):
            theirs = outcome.error or ", ".join(sorted(outcome.missing))
            print(f"  {sample.name!r}, {sample.kind}: {result}: {theirs} {list(verdict.unrecognised)}")
    kinds = list(dict.fromkeys(sample.kind for sample in samples))
    print(f"{target:56}" + "".join(f"{kind:>14}" for kind in kinds))
    for result in sorted({result for result, _ in counts}):
        print(f"{result:56}" + "".join(f"{counts[result, kind]:14}" for kind in kinds), flush=True)
    return not any(result.startswith("DISAGREE") for result, _ in counts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"some of {', '.join(RUNTIMES)} (default: all)")
    targets = parser.parse_args().targets or RUNTIMES
    warnings.simplefilter("ignore")
    logging.disable()
    print(f"torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        samples = save_samples(Path(folder))
        agreed = [prove(target, samples, *RUNTIMES[target]) for target in targets]
    return int(not all(agreed))


if __name__ == "__main__":
    sys.exit(main())
