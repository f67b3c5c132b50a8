import json

import pytest


@pytest.fixture
def show(scriptref, generated):
    return lambda *arguments: scriptref("show", *arguments)


def test_view_shows_the_trap_and_the_way_round_it(show):
    text = show("Tensor.view").stdout
    assert text.startswith("torch.Tensor.view: partial")
    assert "TorchScript: tensor([1., 0., 3.])" in text
    assert "torch.view_copy(x, dtype=torch.int32)" in text


def test_an_unsupported_api_shows_the_message_and_its_probe(show):
    text = show("torch.finfo", "--probes").stdout
    assert "torch says: Unknown builtin op: aten::finfo." in text
    assert "def f():" in text


def test_a_function_shows_targets_and_releases(show):
    text = show("F.conv2d").stdout
    assert "tvm-relay: scripted, blocked by aten::conv2d; traced," in text
    assert "Releases: since 2.0 or earlier" in text


def test_an_operator_shows_overloads_apis_and_targets(show):
    text = show("aten::as_strided").stdout
    assert "aten::as_strided(Tensor(a) self" in text
    assert "torch.Tensor.as_strided" in text
    assert "elasticsearch: forbidden. Can reach memory outside a tensor." in text


def test_an_unknown_name_gets_suggestions(show):
    result = show("F.gellu")
    assert (result.returncode, result.stdout) == (2, "")
    assert "Did you mean torch.nn.functional.gelu" in result.stderr


def test_with_a_warm_cache_torch_is_never_imported(scriptref, generated):
    result = scriptref("show", "F.gelu", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "msgspec" in imported
    assert not {"torch", "sphinx", "scriptref.verdicts.merge"} & imported


def test_control_codes_in_a_catalog_stay_text(show, generated, tmp_path):
    data = json.loads(generated.data)
    data["apis"]["math.log2"]["message"] = "\x1b[2Jgone"
    (tmp_path / "c.json").write_text(json.dumps(data))
    assert r"\x1b[2Jgone" in show("math.log2", "--catalog", "c.json").stdout


def test_a_terminal_without_utf8_gets_escapes(scriptref, generated):
    assert r"'caf\xe9'" in scriptref("show", "len", env={"PYTHONIOENCODING": "ascii"}).stdout
