"""The ways from a model to a file and back: script, trace and export."""

import inspect
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch

from scriptref.backend import compat, exporting

File = Path | io.BytesIO
RouteStage = Literal["compile", "save", "load"]

_UNCHECKED = {"check_trace": False, "strict": False}


@dataclass(frozen=True, slots=True)
class Route:
    """`convert` takes a model and the arguments of an example call, which scripting has no need of."""

    convert: Callable[[Any, Sequence[Any], Mapping[str, Any]], Any]
    save: Callable[[Any, Any], object] = compat.save
    load: Callable[[Any], Any] = compat.load
    suffix: str = ".pt"


@dataclass(frozen=True, slots=True)
class Stopped:
    """A model didn't get through `stage`. The error's frames say what the compiler was doing."""

    stage: RouteStage
    error: Exception


@dataclass(frozen=True, slots=True)
class Carried:
    """A model that was converted, saved in `file` and `loaded` from there."""

    converted: Any
    loaded: Any
    file: File
    route: Route = field(repr=False)

    def load_again(self) -> Any:
        """Another copy, with the state that was saved."""
        return _load(self.route, self.file)


def carry(
    model: Any,
    route: Route,
    arguments: Sequence[Any] = (),
    keywords: Mapping[str, Any] | None = None,
    file: Path | None = None,
) -> Carried | Stopped:
    """Convert, save and load a module or a function. Without a `file`, it is saved in memory."""
    stage: RouteStage = "compile"
    saved: File = file or io.BytesIO()
    try:
        converted = route.convert(model, arguments, keywords or {})
        stage = "save"
        route.save(converted, str(saved) if file else saved)
        stage = "load"
        return Carried(converted, _load(route, saved), saved, route)
    except Exception as error:
        return Stopped(stage, error)


def _load(route: Route, file: File) -> Any:
    return route.load(str(file) if isinstance(file, Path) else io.BytesIO(file.getvalue()))


def _trace(model: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if not keywords:
        return compat.trace(model, tuple(arguments), **_UNCHECKED)
    given = inspect.signature(getattr(model, "forward", model)).bind(*arguments, **keywords)
    if not given.kwargs:
        return compat.trace(model, given.args, **_UNCHECKED)
    return compat.trace(model, example_kwarg_inputs=dict(given.arguments), **_UNCHECKED)


def trace_of_methods(examples: Mapping[str, tuple[Sequence[Any], Mapping[str, Any]]]) -> Route:
    """The route that traces each of a module's methods on the arguments and keywords of its example."""

    def convert(module: Any, *_: object) -> Any:
        inputs = {}
        for name, (arguments, keywords) in examples.items():
            given = inspect.signature(getattr(module, name)).bind(*arguments, **keywords)
            if given.kwargs:
                raise TypeError(f"a trace of `{name}` can't take `{next(iter(given.kwargs))}` by keyword")
            inputs[name] = given.args
        return compat.trace_module(module, inputs, **_UNCHECKED)

    return Route(convert)


SCRIPT = Route(lambda model, arguments, keywords: compat.script(model))
TRACE = Route(_trace)
EXPORT = Route(
    exporting.export,
    lambda program, file: torch.export.save(program, file),
    lambda file: torch.export.load(file).module(),
    ".pt2",
)
