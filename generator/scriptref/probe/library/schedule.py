"""Hand a library's examples to the workers, and then its APIs with the calls that those made."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scriptref.config.settings import Config
from scriptref.config.trap_patterns import TrapPattern
from scriptref.isolation.jobs import Lost
from scriptref.isolation.workers import Pending, Workers, start_method
from scriptref.probe.library import examples, judging
from scriptref.probe.library.examples import Lesson
from scriptref.probe.library.recorder import Noted
from scriptref.probe.observations import Mishap, Observation
from scriptref.probe.session import Session

_FORKED_BATCH, _SPAWNED_BATCH = 40, 400
_MAX_NOTED = 24


class LibraryRun:
    """`notes` are about examples that didn't all run, and `mishaps` those that didn't finish."""

    def __init__(self, workers: Workers[Session], config: Config, traps: tuple[TrapPattern, ...]) -> None:
        self._workers, self._session = workers, workers.context
        self._standards = judging.Standards(traps, config.settings.routes)
        self._batch = _FORKED_BATCH if start_method() == "fork" else _SPAWNED_BATCH
        self.names = self._session.library_names if config.runs_libraries else []
        self._files = config.example_files() if self.names else []
        self._docstrings = list(self._with_doctests())
        self._from_files = workers.map(examples.learn_from_file, self._files, 1, tries=1)
        self._from_docstrings = workers.map(examples.learn_from_docstring, self._docstrings, self._batch)
        self.notes: list[str] = []
        self.mishaps: list[Mishap] = []

    def judge(self) -> Pending[Observation]:
        """An API's own doctests come first, and then the maintainer's examples."""
        own = dict(self._lessons(self._docstrings, self._from_docstrings))
        lessons = [
            *(each for _, each in self._lessons(list(map(str, self._files)), self._from_files, True)),
            *own.values(),
        ]
        noted: dict[str, list[Noted]] = {name: [] for name in self.names}
        for name in noted.keys() & own.keys():
            noted[name] += own[name].calls.get(name, ())
        for lesson in lessons:
            for name, calls in lesson.calls.items():
                noted[name] += calls if lesson is not own.get(name) else ()
        # A method is judged on the objects that the examples of its class built.
        for name in self.names:
            if (subject := self._session.subjects[name]).receiver:
                built = (examples.only_built(each) for each, _ in noted.get(subject.namespace, ()))
                noted[name] += [(each, each) for each in built]
        apis = [
            (name, sorted(calls, key=lambda each: each[0].call is None)[:_MAX_NOTED])
            for name, calls in noted.items()
        ]
        return self._workers.map(partial(judging.observe, self._standards), apis, self._batch)

    def _with_doctests(self) -> Iterator[str]:
        subjects = [self._session.subjects[name] for name in self.names]
        homes = [
            home for each in subjects for home in (each.namespace, getattr(each.value, "__module__", ""))
        ]
        modules = (
            each for each in homes if each in sys.modules and each.partition(".")[0] in self._session.packages
        )
        for name in dict.fromkeys([*self.names, *modules]):
            if ">>>" in examples.docstring_of(name, self._session)[0]:
                yield name

    def _lessons(
        self, names: list[str], pending: Pending[Lesson], are_files: bool = False
    ) -> Iterator[tuple[str, Lesson]]:
        for name, lesson in zip(names, pending.results(), strict=True):
            if isinstance(lesson, Lost):
                self.mishaps.append(Mishap(name, "example", lesson))
                continue
            if trouble := lesson.trouble or (
                "calls none of the APIs" if are_files and not lesson.calls else ""
            ):
                self.notes.append(f"the example {Path(name)} {trouble}")
            yield name, lesson
