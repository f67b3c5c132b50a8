"""Pages, the search's filter and `show` give the verdicts of `check`, and a target's page answers first."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from scriptref.catalog.fit import TargetJudge
from scriptref.catalog.wording.verdicts import target_phrases
from scriptref.cli import show_text
from scriptref.render.links import anchor

pytestmark = pytest.mark.pinned

COMPARE = Path(__file__).parents[2] / "tools" / "compare_pages.py"
LAYERS = [f"torch.nn.{name}" for name in ("ReLU", "Dropout", "Embedding", "Softmax")]


def fit(catalog, name, target):
    return TargetJudge(target, catalog).fit(catalog.apis[name])


def page(site, name):
    return BeautifulSoup((site / name).read_text(encoding="utf-8"), "html.parser").select_one("article")


def shown(catalog, name):
    return " ".join(" ".join(show_text.entry(name, catalog, False)).split())


def test_verdicts_are_those_of_check_on_a_saved_layer_in_a_parent(catalog, catalog_file):
    """This is a sample. `nox -s targets` compares all of them."""
    names = [
        *LAYERS,
        "torch.Tensor.chunk",
        "torch.jit.fork",
        "torch.nn.functional.relu",
        *[*catalog.apis][::60],
    ]
    done = subprocess.run([sys.executable, COMPARE, catalog_file, *names], capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr


def test_everyday_layers_fit_elasticsearch_scripted(catalog):
    assert all(fit(catalog, name, "elasticsearch").scripted.in_some_form for name in LAYERS)


def test_core_ml_takes_an_unpacked_chunk_and_a_fork(catalog):
    for name in ("torch.Tensor.chunk", "torch.jit.fork"):
        assert fit(catalog, name, "coremltools").scripted.in_some_form


def test_the_fast_path_of_a_batched_transformer_is_refused_by_tvm(catalog):
    assert (
        "aten::_transformer_encoder_layer_fwd"
        in fit(catalog, "torch.nn.Transformer", "tvm-relay").traced.blockers
    )


def test_the_filter_the_tables_and_show_have_the_same_verdicts(catalog, full_site):
    script = (full_site / "_static" / "scriptref-index.js").read_text(encoding="utf-8")
    index = json.loads(script.partition(" = ")[2].rstrip(";\n"))
    rows = [
        dict(zip(index["fields"], (index["values"][at] for at in row), strict=True)) for row in index["rows"]
    ]
    for position, target in enumerate(index["targets"]):
        judge = TargetJudge(target, catalog)
        kept = {row["name"] for row in rows if row["fits"] and row["fits"][position] not in (None, "blocked")}
        assert kept & catalog.apis.keys() == {
            name for name, api in catalog.apis.items() if judge.fit(api).in_some_form
        }
    judge = TargetJudge("tvm-relay", catalog)
    for row in page(full_site, "targets/tvm-relay/modules.html").select("tbody tr"):
        judged = judge.fit(catalog.apis[row.th.get_text()])
        for cell, each in zip(row.select("td"), (judged.scripted, judged.traced), strict=True):
            assert cell.get_text().startswith("blocked") == bool(each and not each.in_some_form)
    convolution = judge.fit(catalog.apis["torch.nn.Conv2d"])
    assert convolution.in_some_form and not convolution.scripted.in_some_form
    assert "".join(map(str, target_phrases(convolution))) in shown(catalog, "torch.nn.Conv2d")


def test_a_targets_page_starts_with_the_kinds_of_model_and_has_no_long_table(full_site):
    article = page(full_site, "targets/elasticsearch.html")
    rows = {row.th.get_text(): row.td.get_text() for row in article.select_one("table").select("tbody tr")}
    assert rows["BERT"].strip() == "passes" and "aten::addmm" in rows["GPT-2"]
    assert {"ResNet", "Vision transformer", "LSTM", "U-Net"} <= rows.keys()
    headings = [each.get_text().rstrip("¶#") for each in article.select("h2")]
    assert headings[:2] == ["Preparing a model", "What to write instead"]
    assert len(article.select("tr")) < 50 and "Eland" in article.get_text()


def test_a_folded_row_shows_the_rewrite_and_not_the_refused_code(full_site):
    summaries = [
        " ".join(it.get_text().split())
        for it in page(full_site, "targets/elasticsearch.html").select("summary")
    ]
    [relu] = [each for each in summaries if each.startswith("aten::relu_")]
    assert "write torch.relu(x)" in relu and "inplace" not in relu


def test_an_operators_entry_offers_only_what_fits_a_target_that_refuses_it(catalog):
    text = shown(catalog, "aten::_native_multi_head_attention")
    assert "it fits" in text and not re.search(r"it fits [\w, -]*openvino", text)
    assert "No rewrite is known for coremltools, elasticsearch" in shown(catalog, "aten::lgamma")
    assert "drawn at random" in shown(catalog, "aten::fractional_max_pool2d")


def test_an_operators_entry_gives_its_first_opset(catalog, full_site):
    assert "onnx: allowed from opset 14" in shown(catalog, "aten::tril")
    pages = (path.read_text(encoding="utf-8") for path in (full_site / "operators").rglob("*.html"))
    [text] = [each for each in pages if f'id="{anchor("aten::tril")}"' in each]
    assert "from opset 14" in text.partition(f'id="{anchor("aten::tril")}"')[2].partition("</section>")[0]
