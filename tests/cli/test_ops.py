"""`scriptref ops`, as a user runs it."""

import json
import re
import shutil
import subprocess
import tomllib
import warnings

import pytest
import torch
from torch import nn
from torch.ao import quantization

from scriptref.backend import compat

ODD_NAME = 'a "b" \\ é\n\x7f*/'


@pytest.fixture
def golden(tmp_path):
    models = {"sum": {"ops": ["aten::add"]}, ODD_NAME: {"ops": ["aten::add", "aten::save", "aten::erf"]}}
    (tmp_path / "golden.json").write_text(json.dumps({"models": models}))
    return "golden.json"


def quantized_convolution():
    model = nn.Sequential(quantization.QuantStub(), nn.Conv2d(1, 1, 1)).eval()
    model.qconfig = quantization.default_qconfig
    with warnings.catch_warnings(action="ignore"):
        return quantization.convert(quantization.prepare(model))


def test_the_files_written_for_models_pass_those_models(scriptref, tmp_path):
    compat.save(compat.trace(nn.Linear(1, 1), torch.ones(1)), str(tmp_path / "linear.pt"))
    compat.save(compat.script(quantized_convolution()), str(tmp_path / "hooked.pt"))
    (tmp_path / "golden.json").write_text(
        scriptref("ops", "linear.pt", "hooked.pt", "--format", "json").stdout
    )
    models = json.loads((tmp_path / "golden.json").read_text())["models"]
    assert (
        models["linear"].items()
        >= {"model_id": "linear.pt", "ops": ["aten::linear", "prim::GetAttr"]}.items()
    )
    assert "quantized::conv2d_prepack" in set(models["hooked"]["side_ops"]) - set(models["hooked"]["ops"])
    (tmp_path / "target.toml").write_text(scriptref("ops", "golden.json", "--format", "toml").stdout)
    result = scriptref("check", "linear.pt", "hooked.pt", "golden.json", "--target", "target.toml")
    assert result.returncode == 0 and "4 passed" in result.stdout


def test_the_text_lists_each_model_and_the_union(scriptref, golden):
    result = scriptref("ops", golden)
    assert result.returncode == 0 and result.stdout.startswith("sum (1):\n  aten::add\n")
    assert result.stdout.endswith("Union of 2 models (3):\n  aten::add\n  aten::erf\n  aten::save\n")


def test_against_a_target_it_lists_what_is_missing_and_what_is_unused(scriptref, golden, tmp_path):
    (tmp_path / "mine.toml").write_text(
        'allowed = ["aten::add", "aten::sub"]\nforbidden."aten::save" = "Writes."'
    )
    result = scriptref("ops", golden, "--target", "mine.toml", "--format", "json")
    assert result.returncode == 1
    assert json.loads(result.stdout)["target"] == {
        "name": "mine.toml",
        "missing": {"aten::erf": [ODD_NAME], "aten::save": [ODD_NAME]},
        "forbidden": {"aten::save": "Writes."},
        "unused": ["aten::sub"],
    }
    text = scriptref("ops", golden, "--target", "mine.toml").stdout
    assert "Missing from mine.toml (2):\n  aten::erf  used by" in text
    assert text.endswith("used by no model (1):\n  aten::sub\n")


def test_a_target_file_keeps_any_name_as_text(scriptref, golden):
    assert tomllib.loads(scriptref("ops", golden, "--format", "toml").stdout) == {
        "allowed": ["aten::add", "aten::erf", "aten::save"],
        "models": {"sum": ["aten::add"], ODD_NAME: ["aten::add", "aten::erf", "aten::save"]},
    }


def test_an_unresolved_call_is_never_written_as_allowed(scriptref, tmp_path):
    (tmp_path / "calls.json").write_text(
        json.dumps({"models": {"m": {"ops": ["aten::add", "prim::CallMethod"]}}})
    )
    table = tomllib.loads(scriptref("ops", "calls.json", "--format", "toml").stdout)
    assert table["allowed"] == ["aten::add"] and list(table["forbidden"]) == ["prim::CallMethod"]
    assert re.findall(r'"(.*)"', scriptref("ops", "calls.json", "--format", "cpp").stdout) == ["aten::add"]


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_the_initializer_compiles(scriptref, golden, tmp_path):
    (tmp_path / "ops.inc").write_text(scriptref("ops", golden, "--format", "cpp").stdout)
    program = 'const char* ops[] =\n#include "ops.inc"\n;\nstatic_assert(sizeof ops == 3 * sizeof *ops, "");'
    (tmp_path / "main.cc").write_text(program)
    assert subprocess.run(["c++", "-fsyntax-only", "main.cc"], cwd=tmp_path).returncode == 0


def test_a_model_that_cannot_be_listed_is_marked_in_the_output(scriptref, golden, tmp_path):
    (tmp_path / "empty.pt").touch()
    result = scriptref("ops", golden, "empty.pt", "--format", "json")
    assert (result.returncode, result.stderr) == (2, "scriptref: error: empty.pt: is an empty file\n")
    assert json.loads(result.stdout)["models"]["empty"] == {"error": "empty.pt: is an empty file"}
    assert "// Incomplete" in scriptref("ops", golden, "empty.pt", "--format", "cpp").stdout
    assert scriptref("ops", "empty.pt", "--format", "toml").stdout == ""
