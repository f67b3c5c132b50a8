import textwrap

import pytest

from scriptref.backend import compiler_state
from scriptref.config.tables import shipped_tables
from scriptref.config.trap_patterns import trap_patterns
from scriptref.lint import session
from scriptref.lint.reporting import Deployment, report_of
from scriptref.lint.requests import LintRequest

HEADER = """\
import math
from typing import Optional

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
"""


@pytest.fixture
def examine(tmp_path, monkeypatch):
    """The host's answer for net.py, worked out in this process, which saves importing torch for each case."""
    monkeypatch.chdir(tmp_path)

    def run(code, build="Net()", inputs="(torch.randn(2, 4),)", rewrite=False, traps=()):
        data = code if isinstance(code, bytes) else (HEADER + textwrap.dedent(code)).encode()
        (tmp_path / "net.py").write_bytes(data)
        with compiler_state.fresh_compiler():
            return session.answer(
                LintRequest("net.py", build, (inputs,) if inputs else (), rewrite=rewrite, traps=traps)
            )

    return run


@pytest.fixture(scope="session")
def traps(catalog):
    return trap_patterns(shipped_tables(), catalog)


@pytest.fixture
def report(examine, catalog, traps):
    return lambda *arguments, **options: report_of(
        examine(*arguments, **options, traps=traps).before, catalog, Deployment()
    )
