"""Tracing Hugging Face models. Only the test marked `hub` downloads one."""

import json

import msgspec
import pytest

from scriptref.config.targets import builtin_targets, load_target
from scriptref.validate import check, list_operators

transformers = pytest.importorskip("transformers")

REMOTE_CODE = """
import pathlib
from transformers import DistilBertConfig

pathlib.Path({mark!r}).touch()


class Config(DistilBertConfig):
    model_type = "remote"
"""


def traced(folder, references):
    (folder / "references.json").write_text(json.dumps(references))
    return list_operators([folder / "references.json"]).models


def passes_without_split(folder, entries):
    """Whether each entry passes Elasticsearch's list as it was, before `aten::split`."""
    (folder / "golden.json").write_bytes(msgspec.json.encode({"models": entries}))
    table = load_target(builtin_targets()["elasticsearch"])
    allowed = tuple(name for name in table.allowed if name != "aten::split")
    target = msgspec.structs.replace(table, allowed=allowed).spell_out(())
    assert check([folder / "golden.json"], target="elasticsearch").ok
    return [(model.ok, model.unrecognised) for model in check([folder / "golden.json"], target=target).models]


def base_and_head(model_id):
    return {"base": model_id, "head": {"model_id": model_id, "auto_class": "AutoModelForQuestionAnswering"}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    config = transformers.DistilBertConfig(vocab_size=20, dim=8, n_layers=1, n_heads=2, hidden_dim=8)
    transformers.DistilBertForQuestionAnswering(config).save_pretrained(folder / "bert")
    config = transformers.BloomConfig(vocab_size=20, hidden_size=8, n_layer=1, n_head=2, use_cache=False)
    transformers.BloomModel(config).save_pretrained(folder / "bloom")
    small = {"vocab_size": 20, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.RobertaConfig(**small, intermediate_size=8)
    transformers.RobertaModel(config).save_pretrained(folder / "roberta")
    transformers.GPT2Model(transformers.GPT2Config(**small, eos_token_id=2)).save_pretrained(folder / "gpt")
    for name in ("distrusted", "trusted"):
        (folder / name).mkdir()
        settings = {"model_type": "remote", "auto_map": {"AutoConfig": f"{name}.Config"}}
        (folder / name / "config.json").write_text(json.dumps(settings))
        (folder / name / f"{name}.py").write_text(REMOTE_CODE.format(mark=str(folder / f"{name}.ran")))
    return folder


@pytest.fixture(scope="module")
def entries(folder):
    bert = str(folder / "bert")
    references = base_and_head(bert) | {
        "quantized": {"model_id": bert, "quantized": True},
        "overridden": {"model_id": bert, "config_overrides": {"activation": "relu"}},
        "bloom": str(folder / "bloom"),
        "roberta": str(folder / "roberta"),
        "gpt": str(folder / "gpt"),
        "no_class": {"model_id": bert, "auto_class": "AutoModelForNothing"},
        "absent": str(folder / "absent"),
        "distrusted": {"model_id": str(folder / "distrusted"), "trust_remote_code": "true"},
        "smuggled": {"model_id": str(folder / "distrusted"), "config_overrides": {"trust_remote_code": True}},
        "trusted": {"model_id": str(folder / "trusted"), "trust_remote_code": True},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HOME", str(folder / "home"))
        return traced(folder, references)


def test_only_the_question_answering_head_needs_split(folder, entries):
    both = {name: entries[name] for name in ("base", "head")}
    assert passes_without_split(folder, both) == [(True, ()), (False, ("aten::split",))]


def test_quantizing_and_overrides_change_the_operators(entries):
    assert "quantized::linear_dynamic" in set(entries["quantized"].ops) - set(entries["base"].ops)
    assert "aten::relu" in set(entries["overridden"].ops) - set(entries["base"].ops)


def test_a_model_whose_second_parameter_is_not_the_mask_is_traced(entries):
    assert "aten::baddbmm" in entries["bloom"].ops


def test_a_model_is_traced_as_elasticsearch_calls_it(entries):
    for name, count in (("base", 4), ("head", 4), ("roberta", 2), ("gpt", 4)):
        [forward] = entries[name].model.methods
        assert len(forward.parameters) == count and forward.returns.startswith(("Tensor", "Tuple[Tensor"))
        assert [each.name for each in forward.parameters[:2]] == ["input_ids", "attention_mask"]


def test_the_operators_of_every_result_are_listed(entries):
    assert "aten::tanh" in entries["roberta"].ops


def test_a_model_that_fails_says_why_and_costs_no_other(entries):
    assert "no model class AutoModelForNothing" in entries["no_class"].error
    assert (
        "references.json#absent" in entries["absent"].error and "can't be loaded" in entries["absent"].error
    )


def test_a_models_own_code_runs_only_if_trusted(folder, entries):
    assert entries["distrusted"].error and entries["smuggled"].error
    assert not (folder / "distrusted.ran").exists() and (folder / "trusted.ran").exists()


@pytest.mark.hub
def test_distilbert_from_the_hub_needs_split_only_for_question_answering(tmp_path):
    entries = traced(tmp_path, base_and_head("distilbert/distilbert-base-cased-distilled-squad"))
    assert passes_without_split(tmp_path, entries) == [(True, ()), (False, ("aten::split",))]
