"""Time `scriptref check` beside loading a model and walking its graphs. Exits with 1 if a goal is missed."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomlkit
import torch

from scriptref.backend import compat
from scriptref.config.targets import builtin_targets
from scriptref.models.archive.contents import read_archive
from scriptref.models.inspection import Question
from scriptref.models.inspector.compiling import inspect_archive

RUNS = 5
NODES = 5_000

# 2.16 has `load` only in the module that defines it.
LOAD_AND_WALK = """
import sys
from torch.jit._serialization import load
def walk(block):
    for node in block.nodes():
        yield node.kind()
        for inner in node.blocks():
            yield from walk(inner)
for path in sys.argv[1:]:
    module = load(path)._c
    print({kind for name in module._method_names() for kind in walk(module._get_method(name).inlined_graph)})
"""

# A small process in between, since a child's peak starts at the size of its parent.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""

# Counts the processes that import torch. A fork inherits it, and doesn't import it again.
SPY = """
import os, sys
class Spy:
    def find_spec(self, name, *_):
        if name == "torch":
            with open(os.environ["TORCH_IMPORTS"], "a") as log:
                log.write(".")
sys.meta_path.insert(0, Spy())
"""


@dataclass(frozen=True)
class Run:
    """With no `cache`, the command starts with an empty one each time."""

    command: list[str]
    cache: Path | None = None


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


class Chain(torch.nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for _ in range(self.length // 2):
            x = torch.tanh(x) * x
        return x


def encoder(layers: int, width: int) -> torch.nn.Module:
    blocks = (torch.nn.TransformerEncoderLayer(width, 4, 4 * width) for _ in range(layers))
    return torch.nn.Sequential(*blocks).eval()


def save(module: torch.nn.Module, width: int, path: Path) -> Path:
    with warnings.catch_warnings(action="ignore"):
        compat.save(compat.trace(module, torch.ones(2, 1, width), check_trace=False), str(path))
    return path


def check(*arguments: Path | str) -> list[str]:
    return [sys.executable, "-m", "scriptref", "check", *map(str, arguments)]


def load_and_walk(*models: Path) -> list[str]:
    return [sys.executable, "-W", "ignore", "-c", LOAD_AND_WALK, *map(str, models)]


@contextmanager
def cache_holding(seed: Path | None) -> Iterator[dict[str, str]]:
    """An environment whose cache is empty, or is the folder `seed`."""
    with tempfile.TemporaryDirectory() as empty:
        yield os.environ | {"XDG_CACHE_HOME": str(seed or empty)}


def seconds(run: Run) -> float:
    with cache_holding(run.cache) as environment:
        start = time.perf_counter()
        subprocess.run(run.command, check=True, stdout=subprocess.DEVNULL, env=environment)
        return time.perf_counter() - start


def mebibytes(run: Run) -> float:
    """The peak resident size of the largest of the command's processes."""
    with cache_holding(run.cache) as environment:
        command = [sys.executable, "-c", PEAK, *run.command]
        peak = int(subprocess.run(command, check=True, capture_output=True, env=environment).stdout)
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(runs: dict[str, Run]) -> dict[str, Cost]:
    """The commands take turns, so that a busy moment costs them all alike. Memory is measured apart."""
    memory = {name: mebibytes(run) for name, run in runs.items()}
    rounds = [{name: seconds(run) for name, run in runs.items()} for _ in range(RUNS)]
    return {name: Cost(statistics.median(each[name] for each in rounds), memory[name]) for name in runs}


def work(model: Path) -> float:
    """The processor time of inspecting a model. Starting up, which would hide the growth, is left out."""

    def once() -> float:
        start = time.process_time()
        inspect_archive(read_archive(model), Question())
        return time.process_time() - start

    return min(once() for _ in range(3))


def elasticsearch_for(model: Path) -> Path:
    """The shipped target, whose search reads every weight, with the operators and the call of `model`."""
    table = tomlkit.parse(builtin_targets()["elasticsearch"].read_text(encoding="utf-8"))
    table["calls"] = [{"arguments": ["x: Tensor"], "returns": ["Tensor"]}]
    (target := model.with_name("elasticsearch.toml")).write_text(tomlkit.dumps(table), encoding="utf-8")
    command = [sys.executable, "-m", "scriptref", "ops", str(model), "--update", str(target)]
    seconds(Run(command))
    return target


def torch_imports(run: Run, folder: Path) -> int:
    (folder / "sitecustomize.py").write_text(SPY)
    (log := folder / "imports").write_text("")
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    with cache_holding(run.cache) as environment:
        environment |= {"PYTHONPATH": path, "TORCH_IMPORTS": str(log)}
        subprocess.run(run.command, check=True, stdout=subprocess.DEVNULL, env=environment)
    return len(log.read_text())


def make_models(folder: Path) -> None:
    save(encoder(1, 8), 8, folder / "tiny.pt")
    traced = compat.load(str(save(encoder(20, 1024), 1024, folder / "large.pt")))
    # Both are saved after a load, which renames variables, so that they differ only in their weights.
    compat.save(traced, str(folder / "large.pt"))
    for parameter in traced.parameters():
        parameter.data.mul_(0.5)
    compat.save(traced, str(folder / "retrained.pt"))
    save(Chain(NODES), 1, folder / "short.pt")
    save(Chain(10 * NODES), 1, folder / "long.pt")


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_models(folder)
        tiny, large, short, long = (folder / f"{each}.pt" for each in ("tiny", "large", "short", "long"))
        print(
            f"torch {torch.__version__}, {os.cpu_count()} cores, large: {large.stat().st_size / 1e9:.2f} GB"
        )
        retrained = Run(check(folder / "retrained.pt"), folder / "cache")
        seconds(Run(check(large), retrained.cache))
        imports_again = torch_imports(retrained, folder)
        searched = Run(check(folder / "retrained.pt", "--target", elasticsearch_for(large)), retrained.cache)
        cost = measure(
            {
                "check, tiny": Run(check(tiny)),
                "check, large": Run(check(large)),
                "load and walk, large": Run(load_and_walk(large)),
                "check, large, retrained": retrained,
                "the same, for elasticsearch": searched,
                "check, 20 tiny": Run(check(*[tiny] * 20)),
            }
        )
        few, many = work(short), work(long)
        imports = torch_imports(Run(check(*[tiny] * 20)), folder)
    for label, each in cost.items():
        print(f"{label:28}{each.seconds:7.2f} s{each.mebibytes:7.0f} MiB")
    print(f"{NODES:,} nodes take {few:.2f} s of processor time, and {10 * NODES:,} take {many:.2f} s")
    base, ours, peer, again, searching, _ = cost.values()
    goals = [
        ("time on the large model / load and walk", ours.seconds / peer.seconds, 0.9),
        ("time on it once retrained / load and walk", again.seconds / peer.seconds, 0.15),
        ("imports of torch for the retrained model", imports_again, 0),
        ("memory on the large model / on the tiny one", ours.mebibytes / base.mebibytes, 1.1),
        ("imports of torch for 20 models", imports, 1),
        # The larger graph also misses the processor's caches more often. Quadratic work would give 100.
        ("work for ten times the nodes", many / few, 12),
    ]
    for label, value, goal in goals:
        print(f"{label:46}{value:6.2f}  (at most {goal}{'' if value <= goal else ': MISSED'})")
    # This one reads every weight, at a speed that the machine's memory sets. So it is shown, and not judged.
    print(f"{'retrained, for elasticsearch / load and walk':46}{searching.seconds / peer.seconds:6.2f}")
    return int(not all(value <= goal for _, value, goal in goals))


if __name__ == "__main__":
    sys.exit(main())
