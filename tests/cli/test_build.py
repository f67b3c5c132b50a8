import os
import posixpath
import re
import signal
import subprocess
import sys
import time
from html import unescape
from urllib.parse import unquote, urlsplit

import psutil
import pytest
from msgspec import structs
from sphinx.util.inventory import InventoryFile

from scriptref.catalog import dumps


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture(scope="module")
def pages(full_site):
    return {name: data.decode() for name, data in contents(full_site).items() if name.endswith(".html")}


@pytest.fixture(scope="module")
def anchors(pages):
    return {name: re.findall(r'<[^<>]* id="([^"]*)"', html) for name, html in pages.items()}


@pytest.fixture
def build(scriptref, small_file):
    return lambda *options, **more: scriptref("build", "--catalog", small_file, *options, **more)


def test_the_site_has_the_catalog_byte_for_byte(full_site, catalog_file):
    assert (full_site / "supported-ops.json").read_bytes() == catalog_file.read_bytes()
    assert (full_site / "supported-ops.schema.json").is_file()


def test_no_page_is_over_a_megabyte(pages):
    assert max(len(html.encode()) for html in pages.values()) < 1_000_000


def test_every_page_has_the_navigation(pages):
    assert [name for name, html in pages.items() if ">Differences from Python</a>" not in html] == []


def test_anchors_are_unique(anchors):
    assert [name for name, ids in anchors.items() if len(ids) != len(set(ids))] == []


def test_the_inventory_leads_to_every_entry(full_site, anchors, catalog):
    with (full_site / "objects.inv").open("rb") as stream:
        inventory = InventoryFile.load(stream, "", posixpath.join)
    assert inventory["scriptref:api"].keys() == catalog.apis.keys()
    assert inventory["scriptref:op"].keys() == catalog.operators.keys()
    for name, item in (inventory["scriptref:api"] | inventory["scriptref:op"]).items():
        page, _, anchor = item.uri.partition("#")
        assert anchor == name and anchor in anchors[page]


def test_every_link_leads_somewhere(full_site, pages, anchors):
    files, ids = contents(full_site).keys(), {name: {"", *found} for name, found in anchors.items()}
    for name, html in pages.items():
        for link in set(re.findall(r'<[^<>]* (?:href|src|action)="([^"]*)"', html)):
            url = urlsplit(unescape(link))
            if not url.scheme:
                path = (
                    posixpath.normpath(posixpath.join(posixpath.dirname(name), url.path))
                    if url.path
                    else name
                )
                assert unquote(path) in files and url.fragment in ids.get(unquote(path), {""}), (name, link)


def test_an_unchanged_rebuild_imports_neither_torch_nor_sphinx(build, tmp_path):
    assert build().stdout == f"site{os.sep}index.html\n"
    again = build(env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert again.returncode == 0 and "msgspec" in imported
    assert not imported & {"torch", "sphinx", "jinja2"}


def test_a_rebuild_mends_the_site_and_keeps_other_files(build, tmp_path):
    build()
    (tmp_path / "site/CNAME").write_text("mine")
    before = contents(tmp_path / "site")
    (tmp_path / "site/index.html").write_text("damaged")
    (tmp_path / "site/objects.inv").unlink()
    assert build().returncode == 0
    assert contents(tmp_path / "site") == before


def test_a_rebuild_follows_its_inputs(scriptref, small_catalog, tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "scriptref.toml").write_text('templates = ["ours"]\ntitle = "<Ours> *1*"')
    (tmp_path / "ops.json").write_bytes(dumps(small_catalog))
    scriptref("build", "--catalog", "ops.json")
    index = tmp_path / "site/index.html"
    assert "<h1>&lt;Ours&gt; *1*" in index.read_text() and "<Ours>" not in index.read_text()

    (tmp_path / "ours/chart.html").write_text("No chart.")
    scriptref("build", "--catalog", "ops.json")
    assert "No chart." in index.read_text() and (tmp_path / "site/targets/tiny.html").exists()

    (tmp_path / "ops.json").write_bytes(dumps(structs.replace(small_catalog, targets={})))
    scriptref("build", "--catalog", "ops.json")
    assert not (tmp_path / "site/targets").exists()


def test_two_builds_at_once_give_the_site_that_one_does(build, small_file, tmp_path):
    command = [sys.executable, "-m", "scriptref", "build", "--catalog", small_file, "--out", "twice"]
    processes = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    build("--out", "once")
    assert contents(tmp_path / "twice") == contents(tmp_path / "once")


@pytest.mark.skipif(os.cpu_count() == 1, reason="pages are rendered in one process")
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_build_leaves_no_process_behind_and_the_last_site_whole(build, small_file, tmp_path, number):
    build()
    before = contents(tmp_path / "site")
    # The pages are too large for a pipe, so their processes would wait for the one that is killed.
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/api.html").write_text("{% for _ in range(10**7) %}{% endfor %}{{ 'x' * 10**5 }}")
    (tmp_path / "slow.toml").write_text("templates = ['ours']")
    command = [sys.executable, "-m", "scriptref", "build", "--catalog", small_file, "--config", "slow.toml"]
    process = subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    # Python ignores an interrupt that comes during a fork, so wait until a child is well at work.
    children = psutil.Process(process.pid).children
    while process.poll() is None and not any(child.cpu_times().user > 0.2 for child in children()):
        time.sleep(0.01)
    process.send_signal(number)
    # The pipe stays open for as long as any process of the build lives.
    assert process.communicate(timeout=60)[0] == b""
    assert contents(tmp_path / "site") == before


def test_bad_input_gets_one_message_and_leaves_the_last_site_whole(build, scriptref, tmp_path):
    build()
    before = contents(tmp_path / "site")
    for name, text in {
        "a/api.html": "{{ nope }}",
        "b/chart.html": "{{ nope }}",
        "c/pages/apis.md": '{% extends "!pages/apis.md" %}{% block footer %}{doc}`nowhere`{% endblock %}',
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    for config, message in [
        ("titel = 'x'", "scriptref.toml: unknown key `titel`"),
        ("templates = ['none']", "scriptref.toml: at templates: there is no folder"),
        ("templates = ['a']", "api.html: line 1: 'nope' is undefined"),
        ("templates = ['b']", "chart.html: line 1: 'nope' is undefined"),
        ("templates = ['c']", "unknown document: 'nowhere'"),
    ]:
        (tmp_path / "scriptref.toml").write_text(config)
        result = build()
        assert (result.returncode, result.stdout) == (2, "")
        assert message in result.stderr and len(result.stderr.splitlines()) == 1
        assert contents(tmp_path / "site") == before


@pytest.mark.parametrize("text", ["", "{}", '{"format_version": "2.0"}'])
def test_a_bad_catalog_file_makes_no_folder(scriptref, tmp_path, text):
    (tmp_path / "ops.json").write_text(text)
    result = scriptref("build", "--catalog", "ops.json")
    assert result.returncode == 2 and result.stderr.startswith("scriptref: error: ops.json: ")
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize("out", ["file", "file/site", "x" * 300])
def test_an_unwritable_folder_is_refused_before_torch_is_probed(scriptref, tmp_path, out):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "scriptref.toml").write_text("imports = ['no_such_module']")
    result = scriptref("build", "--out", out)
    assert result.returncode == 2
    assert re.fullmatch(f"scriptref: error: {out}: can't be written: .*\n", result.stderr)


def test_a_stale_table_is_exit_status_1_and_still_a_site(scriptref, tmp_path):
    (tmp_path / "lib.py").write_text(
        "import torch\nclass Fine(torch.nn.Module):\n    def forward(self, x):\n        return x + 1\n"
    )
    (tmp_path / "scriptref.toml").write_text(
        "stdlib = false\npython_path = ['.']\nnamespaces = ['lib']\n"
        "unsupported_modules = [{name = 'lib.Fine', reason = 'Not any more.'}]"
    )
    for _ in ("cold", "unchanged"):
        result = scriptref("build")
        assert result.returncode == 1 and "stale table" in result.stderr
    assert 'id="lib.Fine"' in (tmp_path / "site/apis/lib.html").read_text()


def test_texts_stay_text_through_sphinx(scriptref, hostile_catalog, tmp_path):
    (tmp_path / "ops.json").write_bytes(dumps(hostile_catalog))
    assert scriptref("build", "--catalog", "ops.json").stderr == ""
    html = "".join(path.read_text() for path in (tmp_path / "site").rglob("*.html"))
    assert "&lt;img src=x" in html
    assert not any(markup in html for markup in ("<img src=x", "<strong>bold", 'href="javascript'))
