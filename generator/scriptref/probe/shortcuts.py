"""Work that torch's Python frontend repeats or needn't do, which would be a fifth of the time of probing.

Each shortcut gives what the code that it replaces gives. They are made only in a process that probes, and
a test replays every probe without them. Tried on 2.0 to 2.16.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import _jit_internal
from torch.jit import _check, _recursive

from scriptref.probe import source_lines


def take() -> None:
    """Make them in this process, which must be one in which no source file changes."""
    inspect.getsourcelines = source_lines.source_lines
    inspect.getsourcefile = source_lines.source_file
    _wrap(_recursive, "get_jit_def", _parsing_each_method_once)
    _wrap(_recursive, "get_overload_annotations", _searching_only_classes_with_overloads)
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


def _searching_only_classes_with_overloads(original: Callable[..., Any], module: Any, *rest: Any) -> Any:
    declared: Any = _jit_internal._overloaded_methods
    has_some = any(type(module).__name__ in classes for classes in declared.values())
    # The search reads every attribute, and a property of a user's module may raise.
    return (
        {} if not has_some and (_is_torchs(module) or _has_only_methods(module)) else original(module, *rest)
    )


def _not_warning_of_torchs_own_modules(original: Callable[..., Any], checker: Any, module: Any) -> None:
    if not _is_torchs(module):
        original(checker, module)


def _passing_without_sympy(original: Callable[..., Any], error: type, cond: Any, message: Any) -> None:
    """`torch._check` imports all of SymPy to find that True is true."""
    if cond is not True:
        original(error, cond, message)


def _has_only_methods(module: object) -> bool:
    own = vars(type(module))
    return type(module).__bases__ == (torch.nn.Module,) and all(
        inspect.isfunction(own[name]) and not name.startswith("__")
        for name in own.keys() - {"__module__", "__doc__", "__init__"}
    )


def _is_torchs(module: object) -> bool:
    return type(module).__module__.startswith("torch.nn.modules.")
