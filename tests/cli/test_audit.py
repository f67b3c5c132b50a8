from importlib.metadata import version

import pytest

from scriptref.versions import release_key

LIBRARY = """
import torch
from torch import Tensor


def sneaky(x: Tensor) -> Tensor:
    return x + 1 if torch.jit.is_scripting() and x.requires_grad else x


def noisy(x: Tensor) -> Tensor:
    return x.add_(torch.rand_like(x))
"""

# torch 2.0 has no way to fill uninitialised memory.
if release_key(version("torch")) > (2, 0):
    LIBRARY += "def uninitialised(x: Tensor) -> Tensor:\n    return torch.empty_like(x)\n"


def test_a_new_difference_is_printed_as_a_row_that_settles_it(scriptref, tmp_path):
    (tmp_path / "mylib.py").write_text(LIBRARY)
    settings = "stdlib = false\npython_path = ['.']\nnamespaces = ['mylib']\n"
    (tmp_path / "scriptref.toml").write_text(settings)
    found = scriptref("audit")
    assert found.returncode == 1
    assert [line for line in found.stdout.splitlines() if line.startswith("api")] == ['api = "mylib.sneaky"']

    (tmp_path / "scriptref.toml").write_text(settings + found.stdout)
    settled = scriptref("audit", "--coverage", "ran.toml")
    assert (settled.returncode, settled.stdout) == (0, "")
    assert '"mylib.noisy"' in (tmp_path / "ran.toml").read_text()
    assert scriptref("show", "mylib.sneaky").stdout.startswith("mylib.sneaky: trap, partial")


KILLED = """
import os
import signal

import torch
from torch import Tensor


@torch.jit.unused
def _die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def fragile(x: Tensor) -> Tensor:
    if not torch.jit.is_scripting() and x.requires_grad:
        _die()
    return x
"""


def test_a_job_that_did_not_finish_fails_the_audit(scriptref, tmp_path):
    (tmp_path / "mylib.py").write_text(KILLED)
    (tmp_path / "scriptref.toml").write_text("stdlib = false\npython_path = ['.']\nnamespaces = ['mylib']\n")
    result = scriptref("audit")
    assert result.returncode == 1
    (line, *_) = (line for line in result.stderr.splitlines() if line.startswith("Didn't finish: "))
    assert "mylib.fragile" in line


@pytest.mark.pinned
def test_edge_values_find_what_the_tables_record(scriptref, generated):
    result = scriptref("audit", "math.sqrt", "str.upper", "syntax.modulo")
    assert (result.returncode, result.stdout) == (0, "")
    assert "of 3 APIs, out of 3 usable ones: 11 differences are recorded" in result.stderr


def test_an_unknown_name_is_an_error(scriptref, generated):
    assert scriptref("audit", "math.log2").returncode == 2
