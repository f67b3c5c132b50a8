import pytest

from scriptref import InputError
from scriptref.catalog import Target
from scriptref.catalog.history.ranges import load_history
from scriptref.config.libraries import shipped_libraries
from scriptref.config.operator_lists import INSTRUCTIONS
from scriptref.config.settings import load_config
from scriptref.config.targets import builtin_targets, configured_targets, load_target


def test_the_shipped_targets_are_whole(catalog):
    elasticsearch = catalog.targets["elasticsearch"]
    assert (len(elasticsearch.allowed), len(elasticsearch.forbidden)) == (111, 6)
    assert elasticsearch.refuses_state_hooks
    assert len(catalog.targets["coremltools"].allowed) == 455
    assert all(target.source.startswith("https://github.com/") for target in catalog.targets.values())


def test_tvm_allows_the_in_place_form_of_what_it_lists(catalog):
    allowed = catalog.targets["tvm-relay"].allowed
    assert {"aten::relu", "aten::relu_", "aten::_convolution"} <= set(allowed)
    assert not {"aten::conv2d", "aten::matmul_"} & set(allowed)


def test_a_name_that_torch_lacks_is_kept_and_reported_with_near_matches(configured):
    catalog, findings = configured("stdlib = false\n[targets.mine]\nallowed = ['aten::sofmax', 'aten::add']")
    assert catalog.targets["mine"].allowed == ("aten::add", "aten::sofmax")
    [finding] = findings
    assert "target mine: this torch has no aten::sofmax (near: aten::softmax" in finding.message
    assert not finding.fails


def test_a_shipped_target_keeps_the_names_that_torch_lacks_without_a_note(generated, catalog):
    assert "coreml::sdpa" in catalog.targets["coremltools"].missing
    assert not [each for each in generated.notices if each.message.startswith("target ")]


def test_a_list_of_operators_reads_as_people_save_it(tmp_path):
    (tmp_path / "ops.txt").write_bytes(
        "# ours\r\n\r\n  aten::add \r\naten::mul  # too\r\n".encode("utf-8-sig")
    )
    assert load_target(tmp_path / "ops.txt").allowed == ("aten::add", "aten::mul")


MOBILE_LISTS = {
    "lines.txt": "aten::add.Tensor\naten::add.Scalar\naten::relu\n",
    "printed.txt": "['aten::add.Tensor', 'aten::relu']\n",
    "list.json": '\ufeff[\r\n\t"aten::add.Tensor",\r\n\t" aten::relu"\r\n]',
    "root.yaml": "# Ours.\n- aten::add.Tensor\n- aten::relu\n",
    "document.yml": "---\n- aten::add\n- aten::relu\n",
    "selected_operators.yaml": "include_all_operators: false\noperators:\n"
    "  aten::add.Tensor:\n    is_root_operator: true\n  aten::relu:\n    is_root_operator: false\n",
    "traced.yaml": "root_operators:\n- aten::add.Tensor\ntraced_operators:\n- aten::relu\n",
}


@pytest.mark.parametrize("name", MOBILE_LISTS)
def test_a_mobile_list_keeps_its_overloads_and_gains_the_interpreters_own_nodes(tmp_path, name):
    (tmp_path / name).write_text(MOBILE_LISTS[name], encoding="utf-8")
    (tmp_path / "scriptref.toml").write_text(f"builtin_targets = []\n[targets]\nmine = '{name}'")
    target = load_target(tmp_path / name).spell_out(())
    assert set(target.allowed) == {"aten::add", "aten::relu", *INSTRUCTIONS}
    kept = {"lines.txt": {"aten::add": ("Scalar", "Tensor")}, "document.yml": {}}
    assert target.overloads == kept.get(name, {"aten::add": ("Tensor",)})
    assert configured_targets(load_config(folder=tmp_path)) == {"mine": load_target(tmp_path / name)}


def test_a_list_that_was_taken_from_graphs_gains_nothing(tmp_path):
    (tmp_path / "ops.json").write_text('["aten::add", "prim::Constant"]')
    assert load_target(tmp_path / "ops.json").allowed == ("aten::add", "prim::Constant")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("ops.txt", "aten::add\n\naten.add\n", "line 3: 'aten.add' is not an operator name"),
        ("ops.json", '["aten::add", "add"]', "at [1]: 'add' is not an operator name"),
        ("ops.json", '["aten::add", 1]', "at [1]: Expected `str`"),
        ("ops.json", '["aten::add",]', "is not valid JSON"),
        ("ops.json", "[]", "lists no operator"),
        ("ops.json", '{"format_version": "1.1", "apis": {}}', "give it with --catalog"),
        ("ops.json", '{"models": {}}', "is neither a list of operators"),
        ("ops.yaml", "- aten::add\n- [", "is not valid YAML"),
        ("ops.yaml", "include_all_operators: true\noperators: {}", "has every operator"),
        ("t.toml", "allowed = []\npasses = ['freeze']", "at passes[0]: 'freeze' is not one of inline"),
        ("t.toml", "allowed = []\nlibraries = ['audio']", "'audio' is not one of torchvision, xnnpack"),
        ("t.toml", "allowed = []\nschemas = ['my::op']", "at schemas[0]: 'my::op' is not a schema"),
        ("t.toml", "allowed = []\nreads = 'some'", "at reads:"),
        ("t.toml", "allowed = []\ntorch = 2.7", "at torch:"),
        ("t.toml", "allowed = []\nrefused_bytes = ['']", "at refused_bytes[0]:"),
    ],
)
def test_a_bad_target_is_refused_with_its_place(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError) as caught:
        load_target(tmp_path / name)
    assert str(caught.value).startswith(f"{tmp_path / name}: ") and expected in str(caught.value)


def test_a_target_without_the_keys_of_a_runtime_is_only_a_list(tmp_path):
    (tmp_path / "old.toml").write_text("allowed = ['aten::add']")
    assert load_target(tmp_path / "old.toml").spell_out(()) == Target(("aten::add",), {})


def test_each_shipped_target_names_its_release():
    tables = {name: load_target(path) for name, path in builtin_targets().items()}
    assert {name: table.version for name, table in tables.items()} == {
        "coremltools": "9.0",
        "elasticsearch": "9.5.2",
        "onnx": "2.13.0",
        "openvino": "2026.5.1",
        "tvm-relay": "0.19.0",
    }
    assert all(f"{table.version}/" in table.source for table in tables.values())


def test_the_shipped_schemas_of_xnnpack_are_those_that_were_measured():
    measured = {text for each in load_history().overloads.values() for text in each}
    assert set(shipped_libraries()["xnnpack"].schemas) == {
        it for it in measured if it.startswith("prepacked::")
    }
