import pytest

from scriptref import InputError
from scriptref.config.targets import load_target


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


def test_a_list_of_operators_reads_as_people_save_it(tmp_path):
    (tmp_path / "ops.txt").write_bytes(
        "# ours\r\n\r\n  aten::add \r\naten::mul  # too\r\n".encode("utf-8-sig")
    )
    assert load_target(tmp_path / "ops.txt").allowed == ("aten::add", "aten::mul")


def test_a_bad_line_is_named(tmp_path):
    (tmp_path / "ops.txt").write_text("aten::add\n\naten::add.Tensor\n")
    with pytest.raises(InputError, match=r"ops\.txt: line 3: 'aten::add\.Tensor' is not an operator name"):
        load_target(tmp_path / "ops.txt")
