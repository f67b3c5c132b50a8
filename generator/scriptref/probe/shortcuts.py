"""Work that torch's Python frontend repeats or needn't do, which would be a quarter of the time of probing.

Each shortcut gives what the code that it replaces gives. They are made only in a process that has none of a
user's code, and a test replays every probe without them. Tried on 2.0 to 2.16.
"""

import functools
import inspect
import re
from collections.abc import Callable
from types import FunctionType
from typing import Any, get_origin

import torch
from torch import _jit_internal
from torch.jit import _check, _recursive, annotations
from torch.nn import Module

from scriptref.probe import source_lines


def take() -> None:
    """Make them in this process, which must be one in which no source file changes."""
    inspect.getsourcelines = source_lines.source_lines
    inspect.getsourcefile = source_lines.source_file
    _wrap(_recursive, "get_jit_def", _parsing_each_method_once)
    for searching in (_recursive, _jit_internal):
        vars(searching)["dir"] = _own_names
    _wrap(_recursive, "get_class_properties", _searching_only_own_properties)
    _wrap(_jit_internal, "get_closure", _not_copying_globals)
    _wrap(annotations, "try_ann_to_type", _reading_basic_annotations_once)
    _wrap(_check.AttributeTypeIsSupportedChecker, "check", _not_warning_of_torchs_own_modules)
    _wrap(torch, "_check_with", _passing_without_sympy)


def _wrap(owner: object, name: str, shortcut: Callable[..., Any]) -> None:
    if original := getattr(owner, name, None):

        @functools.wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            return shortcut(original, *arguments, **keywords)

        setattr(owner, name, wrapper)


_trees: dict[object, Any] = {}


def _parsing_each_method_once(original: Callable[..., Any], method: Any, *names: str, **more: Any) -> Any:
    """A class is compiled anew for each set of constants, from a tree that can't be changed."""
    function = getattr(method, "__func__", None)
    if not inspect.isfunction(function):
        return original(method, *names, **more)
    if (key := (function, names, *more.items())) not in _trees:
        _trees[key] = original(method, *names, **more)
    return _trees[key]


def _own_names(subject: Any) -> list[str]:
    """`dir`, less the plain methods of `Module`.

    Scripting searches each module five times, for properties and for what a decorator has marked.
    """
    cls = subject if isinstance(subject, type) else type(subject)
    if not issubclass(cls, Module) or cls.__dir__ is not Module.__dir__:
        return dir(subject)
    # A library may have added to `Module`, and the class itself may be marked.
    names = {name for name, value in vars(Module).items() if type(value) is not FunctionType or vars(value)}
    names.update(["__class__"], *(vars(base) for base in cls.__mro__ if base not in Module.__mro__))
    if subject is not cls:
        names.update(vars(subject), subject._parameters, subject._modules, subject._buffers)
    return sorted(name for name in names if not name[0].isdigit())


def _searching_only_own_properties(original: Callable[..., Any], cls: type, **more: Any) -> Any:
    has_some = any(isinstance(getattr(cls, name, None), property) for name in _own_names(cls))
    return original(cls, **more) if has_some else []


def _not_copying_globals(original: Callable[..., Any], function: Any) -> Any:
    """A copy for each function makes a namespace's time grow with the square of its size."""
    is_plain = inspect.isfunction(function) and not function.__closure__
    return function.__globals__ if is_plain else original(function)


_BASIC = re.compile(
    r"(?:(?:<class ')?(?:torch\.Tensor|torch\.dtype|torch\.device|int|float|bool|str|None|list|tuple"
    r"|typing\.(?:List|Optional|Tuple))\b[][,|'> ]*)+"
)
_types: dict[str, Any] = {}


def _reading_basic_annotations_once(original: Callable[..., Any], annotation: Any, *rest: Any) -> Any:
    """Keyed by text, since `Optional[int]` equals `int | None`, which an older torch refuses."""
    is_type = isinstance(annotation, type) or get_origin(annotation)
    if not is_type or not ((text := repr(annotation)) in _types or _BASIC.fullmatch(text)):
        return original(annotation, *rest)
    if text not in _types:
        _types[text] = original(annotation, *rest)
    return _types[text]


def _not_warning_of_torchs_own_modules(original: Callable[..., Any], checker: Any, module: Any) -> None:
    if not type(module).__module__.startswith("torch.nn.modules."):
        original(checker, module)


def _passing_without_sympy(original: Callable[..., Any], error: type, cond: Any, message: Any) -> None:
    """`torch._check` imports all of SymPy to find that True is true."""
    if cond is not True:
        original(error, cond, message)
