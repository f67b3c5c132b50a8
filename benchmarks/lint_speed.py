"""Measure `scriptref lint` beside plain `torch.jit.script`. Exits with 1 if a goal is missed."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import torch

RUNS = 5
FAULTS = 10
INPUTS = "(torch.ones(2, 4),)"

HEADER = """
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

EPS = 1e-6
"""

# Each marked line has one fault.
BLOCK = """
def halves_N(t, dim=-1):  # fault
    return t.chunk(2, dim)


class Gate_N(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide = nn.Linear(4, 8)
        self.drop = nn.Dropout(0)  # fault

    def forward(self, x):
        value, gate = halves_N(self.wide(x))
        return self.drop(value * nn.Sigmoid()(gate))  # fault


class Block_N(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = Gate_N()
        self.stages = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))

    def forward(self, x):
        x = x.masked_fill(~x.bool(), 1.0)  # fault
        x = x / (x.abs() + EPS)  # fault
        for k in range(len(self.stages)):
            x = self.stages[k](x)  # fault
        x = x.reshape(*x.shape[:-1], 4)  # fault
        x = F.normalize(x, p=2, dim=-1)  # fault
        widths = []
        widths.append(x.size(1))  # fault
        return self.gate(x) / np.sqrt(widths[0])  # fault
"""

# 2.16 has `script` only in the module that defines it.
SCRIPT = """
from torch.jit._script import script
import short
script(short.build())
"""

LARGE = """
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(2048, 2048) for _ in range(24))

    def forward(self, x):
        for i in range(len(self.layers)):
            x = x + self.layers[i](x).tanh()
        return x
"""
LARGE_INPUTS = "(torch.ones(2, 2048),)"

ROUND_TRIP = """
from torch.jit._script import script
from torch.jit._serialization import load, save
import large
model = large.Net()
save(script(model), "large.pt")
load("large.pt")
"""


def model(blocks: int) -> str:
    parts = ", ".join(f"Block_{number}()" for number in range(blocks))
    code = "\n".join(BLOCK.replace("_N", f"_{number}") for number in range(blocks))
    return f"{HEADER}\n{code}\n\ndef build():\n    return nn.Sequential({parts})\n"


def lint(subject: str, *options: str, inputs: str = INPUTS) -> list[str]:
    return [
        sys.executable,
        "-m",
        "scriptref",
        "lint",
        subject,
        "--inputs",
        inputs,
        "--format",
        "json",
        *options,
    ]


def failing(command: list[str]) -> tuple[float, bytes]:
    """The seconds that a command takes to end with status 1, and its output."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True)
    if done.returncode != 1:
        sys.exit(f"{command} ended with status {done.returncode}:\n{done.stderr.decode()}")
    return time.perf_counter() - start, done.stdout


def peak_memory(command: list[str]) -> float:
    """The most MiB that a command and its processes hold at once. What they share counts for each."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
            time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{command} ended with status {process.returncode}")
    return peak / 2**20


def main() -> int:
    commands = {
        "torch.jit.script, 10 faults": [sys.executable, "-W", "ignore", "-c", SCRIPT],
        "lint, 10 faults": lint("short.py:build()"),
        "lint, 100 faults": lint("long.py:build()"),
        "lint --diff --unsafe-fixes, 10 faults": lint("short.py:build()", "--diff", "--unsafe-fixes"),
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for file, blocks in (("short.py", 1), ("long.py", 10)):
            Path(file).write_text(model(blocks))
            # This also fills the cache with the catalog.
            found = len(json.loads(failing(lint(f"{file}:build()"))[1])["findings"])
            if found != FAULTS * blocks:
                sys.exit(f"{file} has {FAULTS * blocks} faults, and lint found {found}")
        # The commands take turns, so that a busy moment costs them all alike.
        rounds = [{name: failing(command)[0] for name, command in commands.items()} for _ in range(RUNS)]
        Path("large.py").write_text(LARGE)
        start = time.perf_counter()
        fixing = peak_memory(lint("large.py:Net()", "--fix", inputs=LARGE_INPUTS))
        fixing_seconds = time.perf_counter() - start
        plain = peak_memory([sys.executable, "-W", "ignore", "-c", ROUND_TRIP])
    seconds = {name: statistics.median(each[name] for each in rounds) for name in commands}
    print(f"torch {torch.__version__}, {os.cpu_count()} cores")
    for label, each in seconds.items():
        print(f"{label:40}{each:7.2f} s")
    print(f"--fix on 100 million parameters takes {fixing:.0f} MiB and {fixing_seconds:.0f} s")
    print(f"Scripting, saving and loading that model takes {plain:.0f} MiB")
    peer, short, long, mending = seconds.values()
    goals = [
        ("time for ten faults / one failing script", short / peer, 3),
        ("time for ten times the code", long / short, 12),
        ("time to mend ten faults / one failing script", mending / peer, 3),
        ("memory of --fix / script, save and load", fixing / plain, 4),
    ]
    for label, value, goal in goals:
        print(f"{label:46}{value:6.2f}  (at most {goal}{'' if value <= goal else ': MISSED'})")
    return int(not all(value <= goal for _, value, goal in goals))


if __name__ == "__main__":
    sys.exit(main())
