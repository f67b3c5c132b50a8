"""Run a library's doctests, tests and examples, for the calls that they make."""

import doctest
import importlib.util
import inspect
import io
import os
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from scriptref.backend.compiler_state import fresh_compiler, replaced
from scriptref.catalog.records import CallOrigin
from scriptref.config.settings import is_test_file
from scriptref.isolation.confinement import Confined
from scriptref.isolation.jobs import retire
from scriptref.isolation.messages import Started
from scriptref.isolation.serving import tell
from scriptref.probe.library.recorder import CallRecorder, Noted
from scriptref.probe.library.sandbox import sandboxed
from scriptref.probe.library.usages import Callee, Usage
from scriptref.probe.session import Session
from scriptref.usercode.calls import seed

_FLAGS = ("FLOAT_CMP", "IGNORE_OUTPUT", "NUMBER", "ALLOW_UNICODE", "ALLOW_BYTES")
"""Those of pytest and its plug-ins, for which the parser would refuse a whole docstring."""


@dataclass(frozen=True, slots=True)
class Lesson:
    """The calls that one docstring or file made, by API. `trouble` is why some of it didn't run."""

    calls: dict[str, list[Noted]] = field(default_factory=dict)
    trouble: str = ""


def docstring_of(name: str, session: Session) -> tuple[str, str]:
    """The doctests of an API or of a module, and the name of the module whose globals they see."""
    if name not in session.subjects:
        return sys.modules[name].__doc__ or "", name
    value = session.subjects[name].value
    owners = [value]
    if inspect.isclass(value):
        owners += [vars(value).get(each) for each in ("__init__", "forward", "__call__")]
    texts = (each.__doc__ for each in owners if callable(each) or isinstance(each, property))
    return "\n\n".join(each for each in texts if isinstance(each, str)), str(getattr(value, "__module__", ""))


def learn_from_docstring(name: str, session: Session) -> Lesson:
    text, home = docstring_of(name, session)
    with _recording(session, "doctest") as recorder:
        _run_doctests(text, vars(sys.modules.get(home, sys)), session, recorder)
    return _lesson(recorder)


def learn_from_file(path: Path, session: Session) -> Lesson:
    """A file of tests is run by pytest, another Python file as a program, and any other as doctests."""
    # What it imports and changes would be there for the next file.
    retire()
    trouble = ""
    with _recording(session, "example") as recorder:
        try:
            if path.suffix != ".py":
                _run_doctests(path.read_text(encoding="utf-8-sig"), {}, session, recorder)
            elif is_test_file(path):
                trouble = _run_tests(path, recorder)
            else:
                sys.path.insert(0, str(path.parent))
                with replaced(sys, "argv", [str(path)]), recorder.watching():
                    runpy.run_path(str(path), run_name="__main__")
        except Confined as deed:
            trouble = f"was stopped, since {deed}"
        except SystemExit as stop:
            trouble = f"exited with {stop.code}" if stop.code else ""
        except Exception as error:
            trouble = f"raised {type(error).__name__}: {error}"
    return _lesson(recorder, trouble)


def _run_tests(path: Path, recorder: CallRecorder) -> str:
    if not importlib.util.find_spec("pytest"):
        return "is a file of tests, and pytest isn't installed"
    failed: list[str] = []

    class Plugin:
        def pytest_runtest_logstart(self, nodeid: str) -> None:
            # Each test has the time of one probe.
            tell(Started(f"running {nodeid}"))
            seed()

        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.failed:
                last = report.longreprtext.strip().rpartition("\nE ")[2].partition("\n")[0].strip()
                failed.append(f"{report.nodeid}: {last}")

        pytest_collectreport = pytest_runtest_logreport

    # The project's own options may start more processes, measure coverage or write reports.
    options = [
        "-q",
        "-p",
        "no:cacheprovider",
        "-p",
        "no:randomly",
        "-o",
        "addopts=",
        "--capture=sys",
        "--tb=short",
    ]
    with recorder.watching():
        status = importlib.import_module("pytest").main(
            [*options, "--import-mode=prepend", str(path)], [Plugin()]
        )
    if failed:
        return f"has {len(failed)} failing test{'s' * (len(failed) > 1)}, such as {failed[0]}"
    return f"made pytest exit with {int(status)}" if status else ""


def _run_doctests(text: str, names: dict[str, Any], session: Session, recorder: CallRecorder) -> None:
    """What they print isn't checked. A statement that fails or is stopped is passed over."""
    for flag in _FLAGS:
        doctest.register_optionflag(flag)
    # Projects put these in the scope of every doctest.
    scope = {"nn": sys.modules["torch.nn"], "np": sys.modules.get("numpy"), **session.compiler.scope}
    scope |= {**names, "__name__": "__main__"}
    with suppress(ValueError):
        for example in doctest.DocTestParser().get_examples(text):
            if not example.options.get(doctest.SKIP) and example.exc_msg is None:
                with suppress(Exception, SystemExit, Confined), recorder.watching():
                    exec(compile(example.source, "<doctest>", "exec", dont_inherit=True), scope)


@contextmanager
def _recording(session: Session, origin: CallOrigin) -> Iterator[CallRecorder]:
    roots = {"torch", *session.packages}
    with (
        sandboxed(),
        fresh_compiler(),
        Path(os.devnull).open("w") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
        replaced(sys, "stdin", io.StringIO()),
    ):
        seed()
        yield CallRecorder(_callees(session), roots, origin)


@cache
def _callees(session: Session) -> dict[str, Callee]:
    return {name: Callee(session.subjects[name], session.compiler, {}) for name in session.library_names}


def only_built(usage: Usage) -> Usage:
    return replace(usage, call=None)


def _lesson(recorder: CallRecorder, trouble: str = "") -> Lesson:
    return Lesson({name: list(calls.values()) for name, calls in recorder.noted.items()}, trouble)
