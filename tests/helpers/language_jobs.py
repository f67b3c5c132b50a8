"""What the tests of the language run in a host."""

from scriptref.backend import compat
from scriptref.config.tables import Tables
from scriptref.probe.audit import rewrites
from scriptref.probe.compiler import Compiler
from scriptref.probe.session import Session


def objections(rows, progress):
    session = Session(Compiler(), None, Tables(), {})
    return [found and found[1] for found in (rewrites.objection(row, session) for row in rows)]


def save_models(sources, progress):
    """Each source defines `Model`, and is keyed by the path to save it at."""
    compiler = Compiler()
    for path, source in sources.items():
        compat.save(compat.script(compiler.load(source).Model()), str(path))
