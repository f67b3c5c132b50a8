import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.browser


def results(page):
    return page.locator(".sr-results .sr-name").all_inner_texts()


def search(page, text):
    page.fill(".sr-finder input", text)
    return results(page)


def test_names_are_understood_as_users_write_them(visit, full_site):
    page = visit(full_site)
    expected = {
        "F.gelu": "torch.nn.functional.gelu",
        "f.gelu": "torch.nn.functional.gelu",
        "F.interp": "torch.nn.functional.interpolate",
        "x.view": "torch.Tensor.view",
        ".view": "torch.Tensor.view",
        "scores.view(2, -1)": "torch.Tensor.view",
        "self.weight.view": "torch.Tensor.view",
        "nn.LSTM": "torch.nn.LSTM",
        "linalg.norm": "torch.linalg.norm",
        "round": "builtins.round",
        "lambda": "syntax.lambda",
        "aten::size": "aten::size",
        "aten::Size": "aten::Size",
        "aten::add.Tensor": "aten::add",
        "torch.ops.aten.add.Tensor": "aten::add",
        "torch.ops.quantized.linear": "quantized::linear",
        "torch.zeroes": "torch.zeros",
    }
    assert {text: search(page, text)[0] for text in expected} == expected


MISTAKES = {
    "x + torch.finfo(x.dtype).eps": "torch.finfo",
    "torch.relu(x).bool()": "torch.Tensor.bool",
    "x.new(2).fill_(7)": "torch.Tensor.new",
    "x * math.log2(8.0)": "math.log2",
    "x + torch.ones([2], requires_grad=True)": "torch.ones",
    "(lambda y: y)(x)": "syntax.lambda",
    "x.dtype.is_floating_point": "torch.dtype.is_floating_point",
    "torch.nn.functional.interpolate(x, size=(x.item(), x.item()))": "torch.nn.functional.interpolate",
    "torch.unravel_index(x, [2, 2])": "torch.unravel_index",
}

COMPILE = """
import json, sys, torch
from scriptref.probe.compat import script
import mistakes
def error(function):
    try:
        script(function)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
json.dump([error(function) for function in mistakes.ALL], sys.stdout)
"""


def test_the_compilers_own_errors_lead_to_their_entries(visit, full_site, catalog, tmp_path):
    cases = {code: name for code, name in MISTAKES.items() if name in catalog.apis}
    source = "".join(f"def f{i}(x):\n    return {code}\nALL.append(f{i})\n" for i, code in enumerate(cases))
    (tmp_path / "mistakes.py").write_text(f"import math, torch\nALL = []\n{source}")
    errors = json.loads(subprocess.check_output([sys.executable, "-c", COMPILE], cwd=tmp_path))
    page = visit(full_site)
    assert [search(page, error)[0] for error in errors] == list(cases.values())


def test_a_pasted_error_shows_the_workaround_and_enter_opens_the_entry(visit, small_site):
    page = visit(small_site)
    assert search(page, "Unknown builtin op: aten::finfo. Here are some suggestions: aten::zeros") == [
        "torch.finfo"
    ]
    assert "Write the constant" in page.inner_text(".sr-results")
    page.keyboard.press("Enter")
    page.wait_for_url("**#torch.finfo")
    assert "1.1920928955078125e-07" in page.inner_text(":target")


def test_an_error_that_names_nothing_asks_for_more(visit, small_site):
    page = visit(small_site)
    assert search(page, "Arguments for call are not valid.") == []
    assert "Paste all of it" in page.inner_text(".sr-count")


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("status=partial", ["torch.Tensor.view", "torch.zeros"]),
        ("namespace=torch&status=unsupported", ["torch.finfo"]),
        ("namespace=prim::", ["prim::If"]),
        ("target=tiny&namespace=torch.nn", ["torch.nn.GELU"]),
        ("release=2.0", ["torch.add", "torch.Tensor.view", "torch.zeros", "aten::qr"]),
        ("release=2.0&status=unsupported", ["torch.finfo", "torch.nn.functional.gelu"]),
        ("q=requires_grad", ["torch.zeros"]),
        ("q=qr&status=nonsense", ["aten::qr"]),
    ],
)
def test_filters_come_from_the_url(visit, small_site, query, names):
    assert results(visit(small_site, f"index.html?{query}")) == names


def test_filters_go_into_the_url_and_survive_going_back(visit, small_site):
    page = visit(small_site)
    page.locator(".sr-finder input").press_sequentially("gelu")
    page.select_option("[name=release]", "2.2")
    assert page.url.endswith("index.html?q=gelu&release=2.2")
    page.click(".sr-results a")
    page.go_back()
    page.wait_for_selector(".sr-results a")
    assert results(page) == ["torch.nn.functional.gelu", "aten::gelu"]


def test_what_the_filters_hide_is_said_and_can_be_shown(visit, small_site):
    page = visit(small_site, "index.html?q=finfo&status=supported")
    assert page.inner_text(".sr-count") == "Nothing matches. The filters hide 1."
    page.click("[name=unfilter]")
    assert results(page) == ["torch.finfo"]


def test_the_keyboard_is_enough(visit, small_site):
    page = visit(small_site)
    page.keyboard.press("/")
    page.keyboard.type("zeros")
    for key in ("ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url("**#torch.zeros")
    page.focus(":target .sr-probes summary")
    page.keyboard.press("Enter")
    assert "return torch.zeros(size)" in page.inner_text(":target")


def test_a_long_result_list_grows_on_request(visit, full_site):
    page = visit(full_site, "index.html?status=supported")
    shown = len(results(page))
    page.click("[name=more]")
    assert 0 < shown < len(results(page))


def test_the_sidebar_search_leads_to_the_front_page(visit, small_site):
    page = visit(small_site, "targets/tiny.html")
    page.fill(".sidebar-search", "x.view")
    page.keyboard.press("Enter")
    page.wait_for_selector(".sr-results a")
    assert results(page) == ["torch.Tensor.view"]


def test_texts_stay_text_in_results(visit, site_of, hostile_catalog):
    page = visit(site_of(hostile_catalog), "index.html?q=torch.finfo")
    assert "<img src=x" in page.inner_text(".sr-results")
    assert page.locator("img").count() == 0
