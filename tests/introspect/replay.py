"""Script probes as files of their own. Runs in a host: a fork of pytest would hang on torch's threads."""

import io
import sys
from functools import partial
from types import ModuleType

from scriptref.introspect import compat
from scriptref.introspect.workers import run_keyed


def replay_all(request, progress):
    """For each probe its operators, or what torch raised."""
    folder, sources = request
    tasks = {
        key: partial(replay, folder / f"replay_{index}.py", source)
        for index, (key, source) in enumerate(sources.items())
    }
    return run_keyed([(tasks, 500)], timeout=60)


def replay(path, source):
    path.write_text(source)
    module = sys.modules[path.stem] = ModuleType(path.stem)
    module.__file__ = str(path)
    is_module = "def build(" in source
    try:
        exec(compile(source, path, "exec"), vars(module))
        scripted = compat.script(module.build() if is_module else module.f)
        saved = io.BytesIO()
        compat.save(scripted, saved)
        # torch saves the return type QScheme under a name that it can't read back.
        loaded = None if "x.qscheme()" in source else compat.load(io.BytesIO(saved.getvalue()))
    except Exception as error:
        return str(error)
    graph = getattr(loaded if is_module else scripted, "inlined_graph", None)
    return tuple(sorted(compat.node_kinds(graph))) if graph else ()
