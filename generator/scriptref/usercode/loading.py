"""Import the user's code and build the subject, from the files or from edited copies of them."""

import ast
import importlib
import importlib.util
import linecache
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import torch
from torch import nn

from scriptref.backend.compiler_state import replaced
from scriptref.errors import InputError
from scriptref.isolation.serving import step
from scriptref.lint.requests import LintRequest
from scriptref.lint.wording import shown_path
from scriptref.usercode.construction import noting_constructors
from scriptref.usercode.sources import Sources, is_installed
from scriptref.usercode.subjects import LintSubject, seed


@contextmanager
def users_code(what: str, sources: Sources) -> Iterator[None]:
    """Turn whatever the block raises into an `InputError` that names the user's line."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [(each.filename, each.lineno) for each in frames if sources.get(each.filename)]
        if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
            own.append((error.filename, error.lineno))
        place = f"{shown_path(own[-1][0])}:{own[-1][1]}: " if own else ""
        raise InputError(f"{place}{what}: {type(error).__name__}: {str(error).strip()}") from error


@contextmanager
def loaded(request: LintRequest, edited: Mapping[str, bytes]) -> Iterator[LintSubject]:
    """The subject, with `edited` in place of those files. The user's modules are forgotten afterwards."""
    before, path = set(sys.modules), list(sys.path)
    sys.dont_write_bytecode = True
    try:
        with _reading(edited):
            # The current folder decides which files may be written, so the user's code must not move it.
            with chdir(Path.cwd()):
                subject = _build(request)
            yield subject
    finally:
        sys.path[:] = path
        for name in set(sys.modules) - before:
            if _is_users_python(sys.modules[name]):
                del sys.modules[name]


def _is_users_python(module: object) -> bool:
    names = getattr(module, "__dict__", {})
    file = names.get("__file__") or next(iter(names.get("__path__") or ()), None)
    return isinstance(file, str) and Path(file).suffix in (".py", "") and not is_installed(file)


@contextmanager
def _reading(edited: Mapping[str, bytes]) -> Iterator[None]:
    """The user's code always comes from its source: Python trusts bytecode by whole seconds and size."""
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if is_installed(loader.path):
            return usual(loader, name)
        return loader.source_to_code(edited.get(loader.path) or loader.get_data(loader.path), loader.path)

    for file, data in edited.items():
        lines = [f"{line}\n" for line in importlib.util.decode_source(data).split("\n")]
        linecache.cache[file] = (len(data), None, lines, file)
    try:
        with replaced(SourceFileLoader, "get_code", get_code):
            yield
    finally:
        for file in edited:
            linecache.cache.pop(file, None)


def _build(request: LintRequest) -> LintSubject:
    where, expression = request.where, request.expression
    seed()
    with (
        step(f"importing {where}", request.seconds),
        users_code(f"{where} can't be imported", Sources()),
        noting_constructors(Sources()),
    ):
        home = _import(where)
    top = sys.modules[home.__name__.partition(".")[0]]
    sources = Sources(Path(next(iter(getattr(top, "__path__", ())), top.__file__ or where)))
    # A short file may well have no need of these names itself.
    scope = {"torch": torch, "nn": nn} | vars(home)

    def evaluate(text: str, failure: str) -> Any:
        with step(f"evaluating {text}", request.seconds), users_code(f"{text} {failure}", sources):
            return eval(compile(ast.parse(text.strip(), mode="eval"), "<expression>", "eval"), scope)

    with noting_constructors(sources):
        model = evaluate(expression, "can't be built")
    require_model(model, expression)
    inputs = [
        as_arguments(evaluate(text, "can't be evaluated"), f"--inputs {text}") for text in request.inputs
    ]
    return LintSubject(model, tuple(inputs), sources, home.__file__ or where, request.seconds)


def require_model(model: object, name: str) -> None:
    if isinstance(model, type):
        raise InputError(f"{name} is a class; give a call that builds it, such as {model.__name__}()")
    if not callable(model):
        raise InputError(f"{name} gives {type(model).__name__}, which is neither a module nor a function")


def as_arguments(value: object, name: str) -> tuple[Any, ...]:
    if not isinstance(value, tuple):
        raise InputError(
            f"{name} gives {type(value).__name__}, not a tuple of arguments; for one, write (x,)"
        )
    return value


def _import(where: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))
    path = Path(where).absolute()
    if not path.is_file():
        if not all(part.isidentifier() for part in where.split(".")) or where.endswith(".py"):
            raise InputError(f"{where}: there is no such file")
        return importlib.import_module(where)
    # A file in a package is imported as a part of it, so that its relative imports work.
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = [str(root)]
    sys.path.append(str(path.parent))
    if path.suffix == ".py" and all(map(str.isidentifier, parts)) and parts[0] not in sys.modules:
        if root == path.parent and _has_relative_imports(path) and path.is_relative_to(Path.cwd().parent):
            top = Path.cwd().parent if root == Path.cwd() else Path.cwd()
            sys.path.append(str(top))
            parts = list(path.relative_to(top).with_suffix("").parts)
        return importlib.import_module(".".join(parts))
    name = f"linted_{''.join(filter(str.isalnum, path.stem))}"
    spec = importlib.util.spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _has_relative_imports(path: Path) -> bool:
    """Such a file belongs to a package, even if its folder has no `__init__.py`."""
    return any(line.startswith(b"from .") for line in path.read_bytes().splitlines())
