"""Every published probe, as a file of its own, through the real `torch.jit.script`."""

import io
import sys
from functools import partial
from types import ModuleType

from scriptref.introspect import compat
from scriptref.introspect.workers import run_keyed


def replay(path, source):
    """The operators of a probe, which is also saved and loaded."""
    path.write_text(source)
    module = sys.modules[path.stem] = ModuleType(path.stem)
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), vars(module))
    scripted = compat.script(module.build() if hasattr(module, "build") else module.f)
    saved = io.BytesIO()
    compat.save(scripted, saved)
    # torch saves the return type QScheme under a name that it can't read back.
    loaded = None if "x.qscheme()" in source else compat.load(io.BytesIO(saved.getvalue()))
    graph = getattr(loaded if hasattr(module, "build") else scripted, "inlined_graph", None)
    return tuple(sorted(compat.node_kinds(graph))) if graph else ()


def is_refused(path, source):
    try:
        replay(path, source)
    except Exception:
        return True
    return False


def replayed(function, catalog, folder, probes):
    tasks = {
        key: partial(function, folder / f"replay_{index}.py", catalog.probe_prelude + probe)
        for index, (key, probe) in enumerate(probes.items())
    }
    return run_keyed([(tasks, 500)], timeout=120)


def test_every_signature_scripts_saves_and_loads_with_its_operators(catalog, tmp_path):
    signatures = {(name, each.text): each for name, api in catalog.apis.items() for each in api.signatures}
    assert len(signatures) > 3000
    results = replayed(replay, catalog, tmp_path, {key: each.probe for key, each in signatures.items()})
    assert {key: result for key, result in results.items() if result != signatures[key].ops} == {}


def test_every_refusal_is_real(catalog, tmp_path):
    refused = {name: api.probe for name, api in catalog.apis.items() if api.status == "unsupported"}
    # These script and save, and fail only when they are called.
    refused = {
        n: p for n, p in refused.items() if not catalog.apis[n].message.startswith(("It scripts", "Compiles"))
    }
    refused |= {
        (name, c.text): c.probe for name, api in catalog.apis.items() for c in api.conditions if c.message
    }
    assert len(refused) > 600
    results = replayed(is_refused, catalog, tmp_path, refused)
    assert [key for key, result in results.items() if result is not True] == []
