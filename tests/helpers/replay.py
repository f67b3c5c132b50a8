"""Script probes as files of their own. Runs in a host: a fork of pytest would hang on torch's threads."""

import io
import sys
from dataclasses import dataclass
from types import ModuleType

from scriptref.backend import compat
from scriptref.isolation.workers import Workers


@dataclass(frozen=True)
class Refused:
    """What scripting, saving or loading raised. An error in running the probe's own file is none of these."""

    stage: str
    message: str


def replay_all(request, progress):
    """For each probe its operators, or a `Refused`."""
    folder, sources = request
    files = [(folder / f"replay_{index}.py", source) for index, source in enumerate(sources.values())]
    with Workers(tuple, timeout=60) as workers:
        return dict(zip(sources, workers.map(replay, files, 500).results(), strict=True))


def replay(file, _):
    path, source = file
    path.write_text(source)
    module = sys.modules[path.stem] = ModuleType(path.stem)
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), vars(module))
    is_module = "def build(" in source
    subject, saved, stage = module.build() if is_module else module.f, io.BytesIO(), "script"
    try:
        scripted, stage = compat.script(subject), "save"
        compat.save(scripted, saved)
        stage = "load"
        loaded = compat.load(io.BytesIO(saved.getvalue()))
    except Exception as error:
        return Refused(stage, str(error))
    # The catalog reads the printed graph. This walks it, so that a fault in either can't hide itself.
    graph = getattr(loaded if is_module else scripted, "inlined_graph", None)
    graphs = [graph, *compat.forked_graphs(graph)] if graph else []
    return tuple(sorted(set().union(*map(compat.node_kinds, graphs))))
