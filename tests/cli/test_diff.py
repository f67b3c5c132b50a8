import json

import pytest


def test_two_releases_are_compared_without_torch(scriptref):
    result = scriptref("diff", "2.4", "2.14", "--format", "json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    changes = json.loads(result.stdout)["changes"]
    by_name = {change["name"]: change for change in changes}
    assert [change["breaking"] for change in changes] == sorted(
        (c["breaking"] for c in changes), reverse=True
    )
    assert (by_name["aten::cholesky"]["kind"], by_name["torch.cholesky"]["kind"]) == ("removed", "removed")
    assert by_name["aten::scaled_dot_product_attention"]["details"] == ["`enable_gqa` added, default False"]
    assert "aten::conv2d" not in by_name
    assert "| torch\n" not in result.stderr


def test_text_and_markdown_group_the_changes(scriptref):
    assert "\nAdded operators (" in scriptref("diff", "2.3", "2.4").stdout
    assert "\n- `aten::rms_norm`\n" in scriptref("diff", "2.3.1", "2.4", "--format", "markdown").stdout
    assert scriptref("diff", "2.4", "2.4").stdout.endswith("No changes.\n")


def test_two_catalog_files_are_compared_with_their_own_operators(scriptref, catalog_file, tmp_path):
    data = json.loads(catalog_file.read_bytes())
    data["operators"]["my::op"] = {"overloads": [], "apis": []}
    del data["apis"]["torch.relu"]
    (tmp_path / "new.json").write_text(json.dumps(data))
    lines = scriptref("diff", catalog_file, "new.json").stdout.splitlines()
    assert lines[1:] == [
        "",
        "Breaking: removed APIs (1)",
        "  torch.relu",
        "",
        "Added operators (1)",
        "  my::op",
    ]


@pytest.mark.parametrize(
    ("name", "words"), [("2.99", "is not a measured release"), ("gone.json", "can't be read")]
)
def test_what_cant_be_compared_is_an_error(scriptref, name, words):
    result = scriptref("diff", "2.4", name)
    assert result.returncode == 2
    assert f"{name}: {words}" in result.stderr


def test_the_ways_into_torchscript_are_compared_too(scriptref):
    assert "  torch.jit.trace: is deprecated\n" in scriptref("diff", "2.9", "2.10").stdout
    assert (
        "  torch.jit.load: remains as `torch.jit._serialization.load`\n"
        in scriptref("diff", "2.15", "2.16").stdout
    )
