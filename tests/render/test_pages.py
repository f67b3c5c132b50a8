import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec import structs

from scriptref.catalog.records import Api
from scriptref.render.filters import myst


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("torch.zeros", "torch.zeros partial function · run and compared · eager docs"),
        ("torch.zeros", "TorchScript rejects the argument requires_grad."),
        ("torch.zeros", "tiny: fits, with caveats"),
        ("torch.zeros", "since 2.0 or earlier"),
        ("torch.zeros", "return torch.zeros(size)"),
        ("torch.add", "only compiled"),
        ("torch.add", "2 more signatures"),
        ("torch.add", "tiny: some forms fit; others need aten::size"),
        ("torch.add", "removed in 2.3"),
        ("torch.finfo", "Unknown builtin op: aten::finfo."),
        ("torch.finfo", "Instead oftorch.finfo(torch.float32).eps Write1.1920928955078125e-07"),
        ("torch.finfo", "usable in none that was measured"),
        ("torch.mystery", "unknown function No probe could be made."),
        ("torch.Tensor.view", "Pythontensor([1065353216]) TorchScripttensor([1., 1., 1.])"),
        ("torch.nn.functional.gelu", "since 2.1; approximate since 2.2"),
        ("torch.nn.Conv2d", "tiny: blocked by aten::conv2d (traced: fits)"),
        ("aten::gelu", "Produced by torch.nn.functional.gelu, torch.nn.GELU"),
        ("aten::save", "tiny forbids it: Writes a file."),
        ("aten::qr", "not in 2.2"),
        ("prim::If", "structural node Runs one of two blocks."),
    ],
)
def test_an_entry_shows(reference, words, name, expected):
    assert expected in words(reference.entry(name, anchored=True))


def test_an_unsupported_api_is_not_said_to_fit_or_to_have_been_compiled(reference, words):
    text = words(reference.entry("torch.finfo", anchored=True))
    assert "tiny" not in text and "only compiled" not in text


def test_every_entry_has_a_home(book, small_catalog):
    assert book.homes.keys() == small_catalog.apis.keys() | small_catalog.operators.keys()


def test_differences_open_with_the_silent_ones(book):
    page = book.pages["differences"]
    assert page.index("Silent differences") < page.index("Wrong value") < page.index("Raises")


def test_the_unsupported_page_has_the_unknown_too(book, words):
    text = words(book.fragments["unsupported/torch"])
    assert "torch.finfo" in text and "torch.mystery unknown" in text and "torch.zeros" not in text


def test_modules_show_scripted_and_traced_operators(book, words):
    text = words(book.fragments["modules/list"])
    assert "torch.nn.Conv2d supported aten::conv2d aten::_convolution" in text
    assert "torch.nn.GELU supported aten::gelu not traced" in text


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("forbidden", "aten::saveWrites a file."),
        ("allowed", "aten::add torch.add encoder, decoder"),
        ("allowed", "aten::zero Not an operator of torch 2.2. Near it: aten::zeros."),
        ("models", "decoder blocked by aten::view"),
        ("modules", "torch.nn.Conv2dblocked by aten::conv2dfits"),
        ("modules", "torch.nn.GELUfitsnot traced"),
        ("fitting", "torch.zerosfits, with caveats"),
        ("blocked", "torch.Tensor.viewblocked by aten::view"),
        ("blocked", "torch.addsome forms fit"),
    ],
)
def test_a_targets_page_shows(book, words, section, expected):
    assert expected.replace(" ", "") in words(book.fragments[f"targets/tiny/{section}"]).replace(" ", "")


def test_the_releases_page_says_what_each_offers_and_what_changed(book, words):
    offers = words(book.fragments["releases/entry-points"])
    assert (
        "2.0 to 2.1 available torch.jit.script" in offers and "remains as torch.jit._script.script" in offers
    )
    assert "TorchScript is deprecated" in words(book.fragments["releases/deprecation"])
    assert "removed aten::qr" in words(book.fragments["releases/2.2-breaking"])
    assert "nothing is claimed of releases after 2\\.3" in book.pages["releases"]


def test_the_chart_counts_statuses_and_what_was_run(reference, words):
    text = words(reference.render("chart.html"))
    assert "4 are supported, 2 partial, 3 unsupported and 1 unknown" in text
    assert "4 were run and compared with Python, and 2 were only compiled" in text


def test_a_library_alone_lists_only_its_operators_and_its_classes_members_beside_them(small_catalog, book_of):
    gelu = small_catalog.apis["torch.nn.functional.gelu"]
    apis = {
        "lib.Stack": structs.replace(gelu, kind="class", namespace="lib"),
        "lib.Stack.push": structs.replace(gelu, kind="method", namespace="lib.Stack"),
    }
    book = book_of(structs.replace(small_catalog, apis=apis, targets={}))
    assert book.homes == {**dict.fromkeys(apis, "apis/lib"), "aten::gelu": "operators/other-namespaces"}
    assert "releases" not in book.pages


def test_a_catalog_with_only_the_required_fields_renders(small_catalog, book_of):
    apis = {"lib.f": Api("function", "unknown", "Why.", ())}
    bare = type(small_catalog)("1.0", "2.0", "", apis, {}, {})
    assert book_of(bare).pages.keys() == {"index", "apis", "apis/lib", "unsupported"}


def test_texts_stay_text_in_html(hostile_catalog, book_of):
    html = "".join(book_of(hostile_catalog).fragments.values())
    soup = BeautifulSoup(html, "html.parser")
    assert "<img src=x" in soup.text
    assert not soup.select("img, script, [href^=javascript], [href='@page/index']")


@given(st.text("ab1 \n`*_{}[]()<>#!&;$|~\\.-+:\"'=é"))
def test_texts_stay_text_in_myst(text):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(myst(text))
    soup = BeautifulSoup(html, "html.parser")
    assert soup.text.strip() == " ".join(text.split())
    assert {tag.name for tag in soup.find_all()} <= {"p"}


def test_a_workaround_does_not_say_its_rewrite_twice(catalog, reference_of):
    entries = [entry for entry in reference_of(catalog).apis.values() if entry.api.rewrite]
    assert entries
    assert not [
        entry.name for entry in entries if entry.advice.startswith(f"Write `{entry.api.rewrite.write}`")
    ]
