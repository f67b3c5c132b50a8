import json
from pathlib import Path

import pytest

from scriptref.cli import lint_formats, main
from scriptref.errors import InputError
from scriptref.lint import LintFinding, LintReport
from scriptref.lint.patches import write_all
from scriptref.lint.requests import FileChange

NET = """\
import torch
from parts import mask


class Net(torch.nn.Module):
    def forward(self, x):
        return mask(x).nelement() * x.tanh()
"""
PARTS = "def mask(x, dim=0):\n    return x.sum(dim)\n"
INPUTS = ("--inputs", "(torch.ones(2, 4),)")


@pytest.fixture
def lint(tmp_path, monkeypatch, capsys, catalog_file):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(NET)
    (tmp_path / "parts.py").write_text(PARTS)

    def run(*arguments):
        status = main(["lint", *arguments, "--catalog", str(catalog_file)])
        return status, *capsys.readouterr()

    return run


def test_diff_shows_and_fix_writes_and_a_second_run_changes_nothing(lint, tmp_path):
    status, patch, report = lint("net.py:Net()", *INPUTS, "--diff")
    assert (status, (tmp_path / "net.py").read_text()) == (1, NET)
    assert "+def mask(x, dim: int = 0):\n" in patch
    assert "parts.py:1: error: `dim` has no annotation" in report

    status, out, _ = lint("net:Net()", *INPUTS, "--fix", "--format", "json")
    assert (status, json.loads(out)["findings"], json.loads(out)["diff"]) == (0, [], patch)
    assert (
        json.loads(out)["fixed"][0].items()
        >= {"severity": "error", "stage": "compile", "file": "net.py", "line": 7, "fixable": True}.items()
    )
    fixed = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert set(fixed) == {"net.py", "parts.py"}

    (tmp_path / "allowed.txt").write_text("aten::sum\naten::numel\naten::mul\n")
    status, out, _ = lint("net.py:Net()", *INPUTS, "--fix", "--format", "json", "--target", "allowed.txt")
    assert {name: (tmp_path / name).read_bytes() for name in fixed} == fixed
    assert (status, json.loads(out)["ok"], json.loads(out)["accepted"]) == (1, True, False)
    assert ("net.py", 7, "aten::tanh") in [
        (each["file"], each["line"], each["entry"]) for each in json.loads(out)["findings"]
    ]


def test_a_file_outside_the_current_folder_is_not_rewritten(examine, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "parts.py"
    outside.write_text(PARTS)
    (tmp_path / "parts.py").symlink_to(outside)
    answer = examine(NET.encode(), rewrite=True)
    assert [change.path.name for change in answer.changes] == ["net.py"]
    assert [each.finding.file for each in answer.after.found] == ["parts.py"]


@pytest.mark.parametrize(
    ("body", "timeout", "message"),
    [
        ("while True: pass", "1", "evaluating f() didn't finish within 1 seconds"),
        ("import os; os._exit(0)", "60", "exited with status 0 while evaluating f()"),
    ],
)
def test_code_that_hangs_or_crashes_ends_with_status_2(lint, tmp_path, body, timeout, message):
    (tmp_path / "bad.py").write_text(f"def f():\n    {body}\n")
    status, out, error = lint("bad.py:f()", "--timeout", timeout)
    assert (status, out) == (2, "")
    assert message in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["net.py"], "give WHERE:EXPRESSION"),
        (["net.py:Net()", "--fix"], "need --inputs"),
        (["net.py:Net()", "--timeout", "0"], "not a positive number"),
        (["net.py:Net()", "--target", "nowhere"], "nowhere"),
    ],
)
def test_bad_usage_ends_with_status_2(lint, arguments, message):
    status, _, error = lint(*arguments)
    assert status == 2
    assert message in error


def test_an_annotation_cannot_be_broken_out_of():
    finding = LintFinding("error", "compile", "a,b.py", 3, None, "100%\n::error::x")
    assert lint_formats.annotations(LintReport(False, (finding,))) == (
        "::error file=a%2Cb.py,line=3,title=compile::100%25%0A::error::x"
    )


def test_all_files_are_written_or_none(tmp_path, monkeypatch):
    changes = [FileChange(tmp_path / name, b"old", b"new") for name in ("a.py", "b.py")]
    for change in changes:
        change.path.write_bytes(b"old")
    usual = Path.replace

    def replace(path, target):
        if path.name.startswith(".b.py") and path.suffix == ".new":
            raise OSError(28, "No space left on device")
        return usual(path, target)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"b\.py: can't be written"):
        patch.setattr(Path, "replace", replace)
        write_all(changes)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.py": b"old", "b.py": b"old"}

    changes[1].path.write_bytes(b"edited")
    with pytest.raises(InputError, match="was edited while lint ran"):
        write_all(changes)
    assert changes[0].path.read_bytes() == b"old"
