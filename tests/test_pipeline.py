"""The cache: what it spares, and everything that makes it ask again."""

import os
import textwrap
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import EXTENSION_SUFFIXES

import pytest
import torch

from scriptref import cache, pipeline
from scriptref.catalog import loads
from scriptref.config.libraries import OperatorLibrary, shipped_libraries
from scriptref.config.settings import load_config
from scriptref.isolation import host
from scriptref.isolation.dependencies import Dependencies

SINE, COSINE = "def g(x):\n    return x.sin()\n", "def g(x):\n    return x.cos()\n"


@pytest.fixture
def project(tmp_path, monkeypatch, new_cache):
    monkeypatch.setenv("XDG_CACHE_HOME", new_cache(tmp_path / "cache"))
    (tmp_path / "scriptref.toml").write_text(
        "stdlib = false\npython_path = ['.']\nnamespaces = ['top']\ntargets.mine = 'ops.txt'"
    )
    (tmp_path / "top.py").write_text("import helper\ndef f(x):\n    return helper.g(x)\n")
    (tmp_path / "helper.py").write_text(SINE)
    (tmp_path / "ops.txt").write_text("aten::sin")
    return tmp_path


@pytest.fixture
def hosts(monkeypatch):
    """The calls that started a process for torch."""
    calls, call = [], host.call
    monkeypatch.setattr(host, "call", lambda *a, **k: calls.append(a) or call(*a, **k))
    return calls


def generate(project):
    return pipeline.generate(load_config(folder=project))


def test_two_builds_at_once_ask_torch_once_and_a_damaged_entry_is_made_again(project, hosts):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(generate, [project, project])
    assert first == second == generate(project)
    assert len(hosts) == 1
    assert list(project.rglob("*.lock")) == []
    for entry in (project / "cache").rglob("*.entry"):
        if b"top.f" in (data := entry.read_bytes()):
            entry.write_bytes(data.replace(b"aten::sin", b"aten::cos"))
    assert generate(project).data == first.data
    assert len(hosts) == 2


def test_an_allowlist_costs_no_probing_and_a_module_that_is_only_imported_does(project, hosts):
    assert loads(generate(project).data).apis["top.f"].signatures[0].ops[0] == "aten::sin"
    (project / "new.txt").write_text("aten::cos")
    (project / "new.txt").replace(project / "ops.txt")
    with (project / "scriptref.toml").open("a") as file:
        file.write(
            "\ntitle = 'New'\nbuiltin_targets = ['elasticsearch']\ntargets.more.allowed = ['aten::add']"
        )
    assert loads(generate(project).data).targets["mine"].allowed == ("aten::cos",)
    assert len(hosts) == 1
    before = (project / "helper.py").stat()
    (project / "helper.py").write_text(COSINE)
    os.utime(project / "helper.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert loads(generate(project).data).apis["top.f"].signatures[0].ops[0] == "aten::cos"


def test_new_schemas_of_a_shipped_library_reach_the_catalog(project, hosts, monkeypatch):
    (project / "scriptref.toml").write_text(
        "stdlib = false\ntargets.mine = { allowed = ['aten::add'], libraries = ['torchvision'] }"
    )
    generate(project)
    schemas, stamp = ("torchvision::new(Tensor x) -> Tensor",), cache.stamp
    monkeypatch.setitem(shipped_libraries(), "torchvision", OperatorLibrary("next", schemas))
    monkeypatch.setattr(cache, "stamp", lambda path: "new" if path.stem == "torchvision" else stamp(path))
    assert loads(generate(project).data).targets["mine"].schemas == schemas
    assert len(hosts) == 1


@pytest.mark.pinned
def test_whatever_a_users_code_reads_is_watched(project, monkeypatch):
    library = """
        import importlib.metadata, os, shutil, tempfile
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path

        import torch
        import linked

        HERE = Path(__file__).parent
        DATA = (HERE / "data.txt").read_text()
        FLAG = (HERE / "flag").exists()
        PLUGINS = list((HERE / "plugins").iterdir())
        MODE = os.environ.get("TOP_MODE")
        SETTINGS = [name for name in os.environ if name.startswith("TOP_")]
        PACKAGES = importlib.metadata.entry_points(group="top")
        READABLE, LINKED = os.access(HERE / "readable", os.R_OK), os.path.lexists(HERE / "lexists")
        SAVED = torch.jit.load(str(HERE / "saved.pt"))
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(Path.exists, [HERE / f"part{n}" for n in range(200)]))
        with tempfile.TemporaryDirectory() as folder:
            os.symlink("nothing", f"{folder}/link")
            shutil.copy2(f"{folder}/link", f"{folder}/copy", follow_symlinks=False)
        __all__ = ["Late", "lazy"]

        try:
            import optional
        except ImportError:
            pass

        def __getattr__(name):
            if name != "lazy":
                raise AttributeError(name)
            from helper import g
            return g

        class Late(torch.nn.ReLU):
            def __init__(self):
                super().__init__()
                import late
    """
    (project / "top.py").write_text(textwrap.dedent(library))
    for name in ("data.txt", "late.py", "one.py", "two.py"):
        (project / name).write_text("")
    (project / "plugins").mkdir()
    torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save(project / "saved.pt")
    (project / "linked.py").symlink_to("one.py")
    generated = generate(project)
    assert list(loads(generated.data).apis) == ["top.Late", "top.lazy"]
    assert generated.read.unchanged()

    def repoint():
        (project / "linked.py").unlink()
        (project / "linked.py").symlink_to("two.py")

    edited = ("helper.py", "late.py", "data.txt", "flag", "optional.py", "readable", "lexists", "saved.pt")
    edited += (f"optional{EXTENSION_SUFFIXES[0]}", *(f"part{n}" for n in range(200)))
    changes = {str(project / name): lambda name=name: (project / name).write_text("#") for name in edited}
    changes |= {
        str(project / "linked.py"): repoint,
        str(project / "plugins"): (project / "plugins/new.py").touch,
        "TOP_MODE": lambda: monkeypatch.setenv("TOP_MODE", "fast"),
        "=": lambda: monkeypatch.setenv("TOP_OTHER", "1"),
    }
    for name, change in changes.items():
        one = Dependencies(
            {kind: {name: seen[name]} for kind, seen in generated.read.states.items() if name in seen}
        )
        one.states.pop("packages", None)
        change()
        assert not one.unchanged(), name
    packages = Dependencies({"packages": generated.read.states["packages"]})
    assert packages.unchanged()
    (project / "plugin-1.0.dist-info").mkdir()
    assert not packages.unchanged()


def test_variables_that_the_host_or_the_code_sets_dont_spoil_the_cache(project, hosts, monkeypatch):
    monkeypatch.setenv("TOP_TOKEN", "made-up-password")
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    reads = "import os\nos.environ['TOP_OWN'] = '1'\nALL = dict(os.environ)\nos.path.exists('\\udcff')\n"
    (project / "helper.py").write_text(reads + SINE)
    assert generate(project) == generate(project)
    assert len(hosts) == 1
    assert not any(b"made-up-password" in entry.read_bytes() for entry in project.rglob("*.entry"))


def test_another_search_path_finds_another_helper(project, monkeypatch):
    (project / "helper.py").unlink()
    for name, helper in {"sin": SINE, "cos": COSINE}.items():
        (project / name).mkdir()
        (project / name / "helper.py").write_text(helper)
        monkeypatch.syspath_prepend(project / name)
        assert loads(generate(project).data).apis["top.f"].signatures[0].ops[0] == f"aten::{name}"


def test_code_that_starts_a_program_is_not_cached(project):
    (project / "helper.py").write_text(f"import os\nos.system('exit 0')\n{SINE}")
    assert loads(generate(project).data).apis["top.f"].status == "supported"
    assert list(project.rglob("observations/*.entry")) == []


def test_what_stays_unknown_is_reported_and_not_cached(project):
    (project / "top.py").write_text(
        "import os, torch\nclass Killed(torch.nn.ReLU):\n"
        "    def __init__(self):\n        os.kill(os.getpid(), 9)\n"
    )
    [notice] = (each.message for each in generate(project).notices if "target" not in each.message)
    assert notice.startswith("top.Killed: is unknown") and "killed by SIGKILL" in notice
    assert list(project.rglob("observations/*.entry")) == []


def test_a_cache_that_cant_be_written_only_costs_time(project):
    (project / "scriptref.toml").write_text("stdlib = false")
    (project / "cache").rename(project / "aside")
    (project / "cache").write_text("a file in the way")
    assert "aten::sin" in loads(generate(project).data).operators
