"""Golden files and reference-models files."""

import json

import pytest

from scriptref import InputError
from scriptref.catalog import Target
from scriptref.isolation import host
from scriptref.models.golden import HubModel, read_models_file
from scriptref.validate import check, list_operators


@pytest.fixture(autouse=True)
def no_host(monkeypatch):
    monkeypatch.setattr(host, "call", lambda *_: pytest.fail("torch was started for a list of names"))


@pytest.fixture
def written(tmp_path):
    def write(content, name="models.json"):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def golden(**models):
    return {
        "pytorch_version": "2.7.1",
        "models": {name: {"model_id": name, "ops": ops} for name, ops in models.items()},
    }


def test_each_entry_is_judged(written):
    path = written(golden(good=["prim::Constant", "aten::add"], bad=["aten::save", "aten::lgamma"]))
    good, bad = check([path], target="elasticsearch").models
    assert (good.path, good.ok, good.ops) == (f"{path}#good", True, ("aten::add", "prim::Constant"))
    assert (bad.ok, bad.forbidden, bad.unrecognised) == (False, ("aten::save",), ("aten::lgamma",))
    assert bad.findings[0].apis[:2] == ("torch.lgamma", "torch.Tensor.lgamma")


def test_names_can_rule_a_release_out_but_give_no_range(written):
    path = written(golden(new=["aten::rms_norm", "prim::If", "prim::ListUnpack"]))
    (refused,), (passed,) = check([path], torch="2.3").models, check([path], torch="2.4.1").models
    assert refused.unrecognised == ("aten::rms_norm",)
    assert passed.ok and passed.loads_on is None and "Only names" in passed.notes[0]


def test_with_no_target_names_are_judged_by_the_installed_release(written):
    real, invented = check([written(golden(real=["aten::add"], invented=["aten::plus"]))]).models
    assert real.ok and invented.unrecognised == ("aten::plus",)


def test_a_target_that_takes_in_place_forms_takes_them_in_a_golden_file(written):
    assert check([written(golden(m=["aten::erf_"]))], target="tvm-relay").ok


def test_what_ops_records_about_hooks_and_failures_is_judged(written):
    models = {
        "side": {"ops": [], "side_ops": ["aten::save"]},
        "hook": {"ops": [], "state_hooks": ["M.__setstate__"]},
        "failed": {"error": "the download failed"},
    }
    side, hook, failed = check([written({"models": models})], target="elasticsearch").models
    assert side.forbidden == ("aten::save",) and hook.findings[0].kind == "state_hook"
    assert not failed.ok and "the download failed" in failed.error


def test_only_calls_of_native_methods_can_be_allowed(written):
    models = {
        "any": {"ops": ["prim::CallMethod"]},
        "native": {"ops": ["prim::CallMethod"], "native_calls": True},
    }
    report = check([written({"models": models})], target=Target(("prim::CallMethod",), {}))
    assert [model.ok for model in report.models] == [False, True]


def test_a_file_saved_on_windows_reads_like_a_clean_one(written):
    text = json.dumps(golden(m=[" aten::add "]), indent=1)
    (verdict,) = check([written("\ufeff\r\n" + text.replace("\n", "\r\n"))], target="elasticsearch").models
    assert verdict.ok and verdict.ops == ("aten::add",)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"models": {"a": {"ops": []},}}', "is not valid JSON"),
        ('{"models": {"a": {"ops": ["aten::save"]}, "a": {"ops": []}}}', "has the key 'a' twice"),
        ('// A comment.\n{"models": {}}', "is not valid JSON: Expecting value: line 1"),
        ("[]", "Expected `object`, got `array`"),
        ({"models": {}}, "lists no model"),
        ({"models": []}, "at models: Expected `object`"),
        ({"models": {"a": {"model_id": "a"}}}, "at models.a: missing key `ops`"),
        ({"models": {"a": {"ops": "aten::add"}}}, "at models.a.ops: Expected `array"),
        (
            {"models": {"a": {"ops": ["aten::add", "add"]}}},
            "at models.a.ops[1]: 'add' is not an operator name",
        ),
        ({"format_version": "1.0", "apis": {}}, "is a catalog"),
        ({"bert": "bert-base-uncased", "gpt": "gpt2"}, "is no golden file"),
    ],
)
def test_a_bad_file_is_one_error_that_names_the_place(written, content, expected):
    (verdict,) = check([written(content)], target="elasticsearch").models
    assert expected in verdict.error and "models.json" in verdict.error


def test_reference_models_are_ids_or_objects_and_comments_are_skipped(written):
    detailed = {
        "model_id": "b",
        "auto_class": "AutoModelForCausalLM",
        "quantized": True,
        "config_overrides": {"x": 1},
    }
    path = written({"_comment": 1, "_comment:more": "text", "plain": "a", "models": detailed})
    assert read_models_file(path) == {"plain": HubModel("a"), "models": HubModel(**detailed)}


@pytest.mark.parametrize("value", [True, False, "true", "false", 1, None, [True]], ids=repr)
def test_remote_code_is_trusted_only_by_exactly_true(written, value):
    (reference,) = read_models_file(written({"m": {"model_id": "a", "trust_remote_code": value}})).values()
    assert reference.trust_remote_code is (value is True)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({}, "at m: missing key `model_id`"),
        ({"model_id": "a", "quantised": True}, "at m: unknown key `quantised`"),
        ({"model_id": "a", "quantized": "no"}, "at m.quantized: Expected `bool`"),
        (3, "at m: Expected `object`"),
    ],
)
def test_a_bad_reference_names_its_place(written, entry, expected):
    with pytest.raises(InputError, match=expected):
        read_models_file(written({"m": entry}))


def test_models_with_one_name_are_both_listed(written):
    paths = [written(golden(m=["aten::add"]), "a.json"), written(golden(m=["aten::sub"]), "b.json")]
    listing = list_operators(paths)
    assert list(listing.models) == [f"{path}#m" for path in paths]
    assert listing.union == ("aten::add", "aten::sub")
