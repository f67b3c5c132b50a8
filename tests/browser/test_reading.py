import pytest

pytestmark = pytest.mark.browser

PHONE = {"width": 360, "height": 740}

WORST_CONTRAST = """() => {
  const pen = Object.assign(document.createElement("canvas"), {width: 1, height: 1}).getContext("2d");
  const paint = (colours) => {
    for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const linear = (c) => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const contrast = (element) => {
    const layers = [];
    for (let at = element; at; at = at.parentElement) layers.unshift(getComputedStyle(at).backgroundColor);
    const [back, front] = [paint(["white", ...layers]), paint([getComputedStyle(element).color])];
    return Math.max(back / front, front / back);
  };
  return Math.min(...[...document.querySelectorAll(".sr-entry *")].map(contrast));
}"""


def test_no_page_is_wider_than_a_phone(visit, full_site):
    page, wide = visit(full_site, viewport=PHONE), []
    for path in sorted(full_site.rglob("*.html")):
        page.goto(path.as_uri())
        if page.eval_on_selector_all(
            "html, .scriptref", "all => all.some(e => e.scrollWidth > e.clientWidth)"
        ):
            wide.append(path.name)
    assert wide == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_entries_have_enough_contrast(visit, small_site, scheme):
    page = visit(small_site, "apis/torch.html", color_scheme=scheme)
    assert 4.5 <= page.evaluate(WORST_CONTRAST) <= 21


def test_pages_read_without_javascript(visit, small_site):
    page = visit(small_site, java_script_enabled=False)
    assert not page.is_visible(".sr-finder")
    page.click(".sr-chart a:text-is('torch')")
    page.click(".sr-names a:text-is('add')")
    assert "other: complex" not in page.inner_text(":target")
    page.click(":target .sr-more summary")
    assert "other: complex" in page.inner_text(":target")


def test_the_charts_bars_are_in_proportion(visit, small_site):
    bars = (
        visit(small_site)
        .locator(".sr-chart tbody tr")
        .filter(has_text="torch.Tensor")
        .locator(".sr-bar span")
    )
    partial, unsupported = (bar.bounding_box()["width"] for bar in bars.all())
    assert partial == pytest.approx(unsupported, abs=1) and partial > 50


@pytest.mark.parametrize(
    "address", ["index.html#torch.zeros", "apis/torch.html#torch.zeros", "index.html#aten::Size"]
)
def test_an_anchor_is_followed_to_the_page_that_has_it(visit, full_site, address):
    page = visit(full_site, address)
    page.wait_for_selector(":target")
    assert page.get_attribute(":target", "id") == address.partition("#")[2]


def test_an_operator_links_back_to_its_apis(visit, small_site):
    page = visit(small_site, "apis/torch.html#torch.zeros")
    page.click(":target a:has-text('aten::zeros')")
    page.click(":target a:has-text('torch.zeros')")
    assert page.url.endswith("apis/torch.html#torch.zeros")
