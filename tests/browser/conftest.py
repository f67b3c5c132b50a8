import shutil
import subprocess
import sys

import pytest

from scriptref.catalog import dumps


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.fail("the browser tests need chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser):
    """Open a page from file://. The test fails if a script does, or if anything is asked of a host."""
    contexts, faults = [], []

    def open_page(site, address="index.html", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request)
        )
        page.goto(f"{site.as_uri()}/{address}")
        if options.get("java_script_enabled", True) and address.partition("?")[0] == "index.html":
            page.wait_for_selector(".sr-finder[data-ready]")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="session")
def site_of(tmp_path_factory):
    def build(catalog):
        folder = tmp_path_factory.mktemp("site")
        (folder / "ops.json").write_bytes(dumps(catalog))
        subprocess.run(
            [sys.executable, "-m", "scriptref", "build", "--catalog", "ops.json"], cwd=folder, check=True
        )
        return folder / "site"

    return build


@pytest.fixture(scope="session")
def small_site(site_of, small_catalog):
    return site_of(small_catalog)
