"""Time `scriptref lint` beside one failing `torch.jit.script` process. Exits with 1 if a goal is missed."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from scriptref.backend import compiler_state
from scriptref.lint import session
from scriptref.lint.requests import LintRequest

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


def model(blocks: int) -> str:
    parts = ", ".join(f"Block_{number}()" for number in range(blocks))
    code = "\n".join(BLOCK.replace("_N", f"_{number}") for number in range(blocks))
    return f"{HEADER}\n{code}\n\ndef build():\n    return nn.Sequential({parts})\n"


def lint(file: str) -> list[str]:
    return [
        sys.executable,
        "-m",
        "scriptref",
        "lint",
        f"{file}:build()",
        "--inputs",
        INPUTS,
        "--format",
        "json",
    ]


def failing(command: list[str]) -> tuple[float, bytes]:
    """The seconds that a command takes to end with status 1, and its output."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True)
    if done.returncode != 1:
        sys.exit(f"{command} ended with status {done.returncode}:\n{done.stderr.decode()}")
    return time.perf_counter() - start, done.stdout


def work(file: str) -> float:
    """The processor time of examining a model. Starting up, which would hide the growth, is left out."""

    def once() -> float:
        start = time.process_time()
        with compiler_state.fresh_compiler():
            session.answer(LintRequest(file, "build()", (INPUTS,)))
        return time.process_time() - start

    return min(once() for _ in range(3))


def main() -> int:
    torch.set_num_threads(1)
    commands = {
        "torch.jit.script, 10 faults": [sys.executable, "-W", "ignore", "-c", SCRIPT],
        "lint, 10 faults": lint("short.py"),
        "lint, 100 faults": lint("long.py"),
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for file, blocks in (("short.py", 1), ("long.py", 10)):
            Path(file).write_text(model(blocks))
            # This also fills the cache with the catalog.
            found = len(json.loads(failing(lint(file))[1])["findings"])
            if found != FAULTS * blocks:
                sys.exit(f"{file} has {FAULTS * blocks} faults, and lint found {found}")
        # The commands take turns, so that a busy moment costs them all alike.
        rounds = [{name: failing(command)[0] for name, command in commands.items()} for _ in range(RUNS)]
        few, many = work("short.py"), work("long.py")
    seconds = {name: statistics.median(each[name] for each in rounds) for name in commands}
    print(f"torch {torch.__version__}, {os.cpu_count()} cores")
    for label, each in seconds.items():
        print(f"{label:32}{each:7.2f} s")
    print(f"Without starting up, 10 faults take {few:.2f} s of processor time, and 100 take {many:.2f} s")
    peer, short, long = seconds.values()
    goals = [
        ("time for ten faults / one failing script", short / peer, 3),
        ("time for ten times the code", long / short, 12),
        ("work for ten times the code", many / few, 12),
    ]
    for label, value, goal in goals:
        print(f"{label:46}{value:6.2f}  (at most {goal}{'' if value <= goal else ': MISSED'})")
    return int(not all(value <= goal for _, value, goal in goals))


if __name__ == "__main__":
    sys.exit(main())
