"""The build's time and memory, beside `sphinx-build` of torch's own `torch.jit.supported_ops` page.

Exits with 1 if a goal is missed. Memory is the proportional set size of the whole process tree, so a page
that forked processes share counts once. It is sampled in runs of its own, since sampling takes time.
"""

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

from scriptref.catalog import load

SCRIPTREF = (sys.executable, "-m", "scriptref")
FUNCTION = "def function_{0}(input: Tensor, scale: float = {0}.0) -> Tensor:\n    return {1}\n\n\n"
BODIES = ("torch.relu(input) * scale", "input.sum(0) + scale", "input[0] / scale", "input.bool()")

LIBRARY_HEAD = """\
import torch
from torch import Tensor, nn


def _tiny(x: Tensor) -> float:
    return torch.finfo(x.dtype).tiny
"""
PLAIN = """\
def NAME(x: Tensor, dim: int = 1, keep: bool = False) -> Tensor:
    return (x - x.mean(dim, keepdim=True)).abs().sum(dim, keepdim=keep)
"""
DOCUMENTED = """\
def NAME(image: Tensor, mode: str = "max") -> Tensor:
    '''
    >>> NAME(torch.rand(1, 3, 4, 5)).shape
    torch.Size([1, 4, 5])
    '''
    assert image.size(1) == 3
    return image.mean(1) if mode == "mean" else image.amax(1)
"""
BLOCKED = "def NAME(x: Tensor) -> Tensor:\n    return (x + _tiny(x)).log()\n"
TRAPPED = "def NAME(x: Tensor, scale: float = 0.5) -> Tensor:\n    return x * (scale or 0.125)\n"
LAYER = """\
class NAME(nn.Module):
    def __init__(self, dim: int, bias: bool = True):
        super().__init__()
        self.linear = nn.Linear(dim, dim, bias)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.linear(x).relu()
"""
KINDS_IN_A_FILE = (*[PLAIN] * 8, *[DOCUMENTED] * 7, *[BLOCKED] * 3, *[TRAPPED] * 2, *[LAYER] * 5)
LIBRARY_APIS = 500


@dataclass(frozen=True, slots=True)
class Job:
    """A command, and the folders that are removed before each run of it."""

    command: Sequence[str]
    folder: Path
    removed: Sequence[str] = ()

    def start(self) -> subprocess.Popen[bytes]:
        for name in self.removed:
            shutil.rmtree(self.folder / name, ignore_errors=True)
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder / "cache")}
        with (self.folder / "log").open("w") as log:
            return subprocess.Popen(self.command, cwd=self.folder, env=environment, stdout=log, stderr=log)

    def finish(self, process: subprocess.Popen[bytes]) -> None:
        if process.wait():
            sys.exit(f"{' '.join(self.command)} failed:\n{(self.folder / 'log').read_text()}")

    def seconds(self) -> float:
        process, started = self.start(), time.perf_counter()
        self.finish(process)
        return time.perf_counter() - started

    def peak_megabytes(self) -> float:
        process, peak = self.start(), 0
        while process.poll() is None:
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                tree = [root, *root.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in tree))
            time.sleep(0.05)
        self.finish(process)
        return peak / 1e6


def peer(folder: Path) -> Job:
    folder.mkdir()
    (folder / "conf.py").write_text('extensions = ["sphinx.ext.autodoc"]\nexclude_patterns = ["site"]\n')
    (folder / "index.rst").write_text("Builtins\n========\n\n.. automodule:: torch.jit.supported_ops\n")
    return Job([sys.executable, "-m", "sphinx", "-q", ".", "site"], folder, ["site"])


def generated_namespace(folder: Path, entries: int) -> Job:
    folder.mkdir()
    functions = "".join(FUNCTION.format(i, BODIES[i % len(BODIES)]) for i in range(entries))
    (folder / "generated.py").write_text(f"import torch\nfrom torch import Tensor\n\n\n{functions}")
    settings = 'stdlib = false\npython_path = ["."]\nnamespaces = ["generated"]\n'
    (folder / "scriptref.toml").write_text(f'{settings}builtin_targets = ["elasticsearch"]\n')
    return Job([*SCRIPTREF, "build"], folder, ["site", "cache", "__pycache__"])


def generated_library(folder: Path, entries: int) -> Job:
    """Files of 25 APIs, of which a fifth are modules. Three don't compile, and two have a trap."""
    (folder / "generated").mkdir(parents=True)
    parts = range(entries // len(KINDS_IN_A_FILE))
    for part in parts:
        apis = (kind.replace("NAME", f"api_{part}_{index}") for index, kind in enumerate(KINDS_IN_A_FILE))
        (folder / "generated" / f"part_{part}.py").write_text("\n\n".join([LIBRARY_HEAD, *apis]))
    (folder / "generated" / "__init__.py").touch()
    (folder / "scriptref.toml").write_text(
        'stdlib = false\npython_path = ["."]\nnamespaces = ["generated.*"]\n'
    )
    return Job([*SCRIPTREF, "build"], folder, ["site", "cache"])


def medians(jobs: dict[str, Job], rounds: int) -> dict[str, float]:
    """The jobs take turns, so that a busy moment of the machine falls on all of them."""
    times = [{name: job.seconds() for name, job in jobs.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in times) for name in jobs}


def report(name: str, figures: str, value: float, goal: float) -> bool:
    met = value <= goal
    print(
        f"{name:<20}{figures:<50}{value:>7.2f}  at most {goal:<5g} {'met' if met else 'MISSED'}", flush=True
    )
    return met


def compare(times: dict[str, float], name: str, baseline: str, goal: float) -> bool:
    figures = f"{times[name]:.2f} s against {times[baseline]:.2f} s ({baseline})"
    return report(name, figures, times[name] / times[baseline], goal)


def measure_site(scratch: Path, rounds: int) -> list[bool]:
    jobs = {
        "torch's page": peer(scratch / "peer"),
        "cold build": Job([*SCRIPTREF, "build"], scratch, ["site", "cache"]),
        "unchanged rebuild": Job([*SCRIPTREF, "build"], scratch),
        "warm show": Job([*SCRIPTREF, "show", "Tensor.view"], scratch),
        "import torch": Job([sys.executable, "-c", "import torch"], scratch),
    }
    # These runs also warm the operating system's file cache for the timed ones.
    theirs, ours = (jobs[name].peak_megabytes() for name in ("torch's page", "cold build"))
    times = medians(jobs, rounds)
    return [
        compare(times, "cold build", "torch's page", 3),
        compare(times, "unchanged rebuild", "torch's page", 0.5),
        compare(times, "warm show", "import torch", 0.25),
        report("peak memory, GB", f"{ours:.0f} MB against {theirs:.0f} MB (torch's page)", ours / 1000, 1),
    ]


def measure_edit(folder: Path, rounds: int) -> bool:
    folder.mkdir()
    (folder / "scriptref.toml").write_text('targets.mine = "mine.txt"\n')
    command = [*SCRIPTREF, "catalog", "--out", "catalog.json"]
    cold, edited = [], []
    for _ in range(rounds):
        (folder / "mine.txt").write_text("aten::add\n")
        cold.append(Job(command, folder, ["cache"]).seconds())
        (folder / "mine.txt").write_text("aten::add\naten::relu\n")
        edited.append(Job(command, folder).seconds())
        if "aten::relu" not in load(folder / "catalog.json").targets["mine"].allowed:
            sys.exit("the catalog doesn't show the edit")
    times = {"a cold catalog": statistics.median(cold), "allowlist edit": statistics.median(edited)}
    return compare(times, "allowlist edit", "a cold catalog", 0.25)


def measure_growth(scratch: Path, entries: int) -> bool:
    sizes = {f"{size:,} entries": size for size in (entries, 10 * entries)}
    jobs = {name: generated_namespace(scratch / str(size), size) for name, size in sizes.items()}
    times = medians(jobs, rounds=1)
    for name, job in jobs.items():
        if len(load(job.folder / "site" / "supported-ops.json").apis) != sizes[name]:
            sys.exit(f"the site for {name} doesn't have that many")
    small, large = jobs
    return compare(times, large, small, 12)


def _busy_seconds() -> float:
    """The processor time of the commands that have ended, with their workers."""
    return sum(os.times()[2:4])


def measure_library(folder: Path) -> bool:
    """Cold, so torch's own catalog is made too."""
    before, seconds = _busy_seconds(), generated_library(folder, LIBRARY_APIS).seconds()
    busy = _busy_seconds() - before
    apis = load(folder / "site" / "supported-ops.json").apis.values()
    if len(apis) != LIBRARY_APIS or any(api.is_only_compiled or api.status == "unknown" for api in apis):
        sys.exit("the library's APIs weren't all judged")
    return report(f"{LIBRARY_APIS} APIs, cold", f"seconds; the processors worked for {busy:.0f}", seconds, 60)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how many runs a median is taken of")
    parser.add_argument(
        "--entries", type=int, default=300, help="the size of the smaller generated namespace"
    )
    parser.add_argument("--library", action="store_true", help="measure only the build of a library")
    arguments = parser.parse_args()
    print(
        f"torch {version('torch')}, Sphinx {version('sphinx')}, {os.cpu_count()} {platform.machine()} cores"
    )
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.library:
            return int(not measure_library(Path(scratch, "library")))
        met = [
            *measure_site(Path(scratch), arguments.rounds),
            measure_edit(Path(scratch, "edit"), arguments.rounds),
            measure_library(Path(scratch, "library")),
            measure_growth(Path(scratch), arguments.entries),
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
