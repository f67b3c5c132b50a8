"""The ways from a model to a file and back: script, trace and export."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from scriptref.backend import compat

File = Path | io.BytesIO
RouteStage = Literal["compile", "save", "load"]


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
    if keywords:
        raise TypeError("a trace takes its example by position")
    return compat.trace(model, tuple(arguments), check_trace=False, strict=False)


SCRIPT = Route(lambda model, arguments, keywords: compat.script(model))
TRACE = Route(_trace)
