import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from scriptref import pipeline
from scriptref.catalog import loads
from scriptref.config.settings import load_config
from scriptref.isolation import host


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "scriptref.toml").write_text(
        "stdlib = false\npython_path = ['.']\nnamespaces = ['top']\ntargets.mine = 'ops.txt'"
    )
    (tmp_path / "top.py").write_text("import helper\ndef f(x):\n    return helper.g(x)\n")
    (tmp_path / "helper.py").write_text("def g(x):\n    return x.sin()\n")
    (tmp_path / "ops.txt").write_text("aten::sin")
    return tmp_path


@pytest.fixture
def hosts(monkeypatch):
    """The calls that started a process for torch."""
    calls, call = [], host.call
    monkeypatch.setattr(host, "call", lambda *a, **k: calls.append(a) or call(*a, **k))
    return calls


def generate(project):
    return pipeline.generate(load_config(folder=project)).data


def test_two_builds_at_once_ask_torch_once_and_a_damaged_entry_is_made_again(project, hosts):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(generate, [project, project])
    assert first == second == generate(project)
    assert len(hosts) == 1
    for entry in (project / "cache").rglob("*.entry"):
        entry.write_bytes(entry.read_bytes().replace(b"aten::sin", b"aten::cos"))
    assert generate(project) == first
    assert len(hosts) == 2


def test_the_cache_sees_a_module_that_the_namespace_only_imports(project):
    assert loads(generate(project)).apis["top.f"].signatures[0].ops[0] == "aten::sin"
    before = (project / "helper.py").stat()
    (project / "helper.py").write_text("def g(x):\n    return x.cos()\n")
    os.utime(project / "helper.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert loads(generate(project)).apis["top.f"].signatures[0].ops[0] == "aten::cos"
    (project / "ops.txt").write_text("aten::cos")
    assert loads(generate(project)).targets["mine"].allowed == ("aten::cos",)


def test_a_cache_that_cant_be_written_only_costs_time(project):
    (project / "cache").write_text("a file in the way")
    assert loads(generate(project)).apis["top.f"].status == "supported"
