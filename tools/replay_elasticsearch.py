"""Compare `check --target elasticsearch` with a replay of Elasticsearch's call, on real text models.

PYTHON is an interpreter with the torch that Elasticsearch runs. The models are downloaded from Hugging Face.
Exits with 1 if the two disagree. Elasticsearch itself is not run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from scriptref.backend import compat
from scriptref.backend.routes import TRACE
from scriptref.config.targets import builtin_targets, load_target
from scriptref.models.inspector.reference_models import import_transformers, trace_for_host
from scriptref.validate import Verdict, check

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MODELS = {
    MINILM: "AutoModel",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "AutoModelForSequenceClassification",
    "distilbert/distilbert-base-cased-distilled-squad": "AutoModelForQuestionAnswering",
    "sentence-transformers/all-mpnet-base-v2": "AutoModel",
    "FacebookAI/roberta-base": "AutoModel",
}
RESULTS: dict[str, Callable[[torch.Tensor], Any]] = {
    "a tensor": lambda x: x,
    "a tuple": lambda x: (x, x[:, 0]),
    "a tuple in a tuple": lambda x: ((x, x), x),
    "a list": lambda x: [x],
    "a dict": lambda x: {"states": x},
    "integers": lambda x: x.max(-1)[1],
    "float16": lambda x: x.to(torch.float16),
}

# What `infer` in Main.cc and `CResultWriter` do, with a sentence of another length than the example's.
REPLAY = """
import json, sys, torch

def works(model, count):
    ids = torch.tensor([[101, 2023, 2003, 1037, 3231, 102]])
    inputs = [ids, torch.ones_like(ids), torch.zeros_like(ids), torch.arange(6)[None]]
    try:
        with torch.inference_mode():
            result = model.forward(*inputs[:count])
    except RuntimeError:
        return False
    result = result[0] if isinstance(result, tuple) else result
    readable = (torch.float32, torch.float64, torch.bfloat16)
    return torch.is_tensor(result) and result.dtype in readable and result.dim() <= 3

models = (torch.jit.load(path).eval() for path in sys.argv[1:])
print(json.dumps([torch.__version__, [[n for n in (2, 3, 4) if works(model, n)] for model in models]]))
"""


class Finishing(torch.nn.Module):
    def __init__(self, model: Any, finish: Callable[[torch.Tensor], Any]) -> None:
        super().__init__()
        self.model, self.finish = model, finish

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.finish(self.model(*inputs[:4])[0])


def traces() -> Iterator[tuple[str, Any]]:
    transformers, calls = import_transformers(), load_target(builtin_targets()["elasticsearch"]).calls
    ids = torch.tensor([[101, 7592, 2088, 2153, 2651, 999, 102, 0]])
    example = [ids, (ids > 0).long(), torch.zeros_like(ids), torch.arange(8)[None], ids.clone()]
    for name, auto_class in MODELS.items():
        model = getattr(transformers, auto_class).from_pretrained(name, torchscript=True).eval()
        yield f"{name}, as ops traces it", trace_for_host(model, calls)
        yield f"{name}, on ids and a mask", TRACE.convert(model, example[:2], {})
        if name == MINILM:
            forms = [(count, kind) for count in (2, 3, 4) for kind in RESULTS]
            for count, kind in [*forms, (1, "a tensor"), (5, "a tensor")]:
                wrapped = Finishing(model, RESULTS[kind]).eval()
                yield f"{name}, {count} inputs, {kind}", TRACE.convert(wrapped, example[:count], {})


def counts_by_check(verdict: Verdict) -> list[int]:
    """The numbers of tensors with which `check` says that the model can be called."""
    if not verdict.ok:
        return []
    calls = load_target(builtin_targets()["elasticsearch"]).calls
    notes = [note for note in verdict.notes if "can call it only" in note]
    return sorted(len(call.arguments) for call in calls if not notes or call.when in notes[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", metavar="PYTHON")
    python = parser.parse_args().python
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        paths = {}
        for name, traced in traces():
            paths[name] = str(Path(folder, f"{len(paths)}.pt"))
            compat.save(traced, paths[name])
        version, replayed = json.loads(subprocess.check_output([python, "-c", REPLAY, *paths.values()]))
        report = check(paths.values(), target="elasticsearch")
    if not version.startswith(f"{report.target_torch}."):
        parser.error(f"that Python has torch {version}, and Elasticsearch runs {report.target_torch}")
    tally: Counter[str] = Counter()
    for name, verdict, counts in zip(paths, report.models, replayed, strict=True):
        tally["DISAGREE" if counts != counts_by_check(verdict) else "work" if counts else "fail"] += 1
        print(f"{name}: works with {counts}; check says {counts_by_check(verdict)} {[*verdict.unrecognised]}")
    print(f"On torch {version}: {dict(tally)}")
    return int("DISAGREE" in tally)


if __name__ == "__main__":
    sys.exit(main())
