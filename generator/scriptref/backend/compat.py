"""The private torch APIs that probes use, and how releases differ in them. Tried on 2.0 to 2.16."""

import enum
import importlib
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cache
from types import SimpleNamespace
from typing import Any

import torch
from torch import _jit_internal
from torch.jit import _builtins, _fuser, _recursive, _script, _state, annotations

from scriptref.backend import threads

_C: Any = torch._C

# 2.16 removed these from `torch.jit`, and kept the modules that define them.
ENTRY_POINT_HOMES = {
    "script": "torch.jit._script",
    "trace": "torch.jit._trace",
    "save": "torch.jit._serialization",
    "load": "torch.jit._serialization",
    "freeze": "torch.jit._freeze",
}


def _entry_point(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(importlib.import_module(ENTRY_POINT_HOMES[name]), name)
    return function


_script_as_is = _entry_point("script")
trace = _entry_point("trace")
trace_module = importlib.import_module(ENTRY_POINT_HOMES["trace"]).trace_module
save = _entry_point("save")
load = _entry_point("load")
freeze = _entry_point("freeze")


def script(subject: Any) -> Any:
    """`torch.jit.script`, except that a module that fails doesn't spoil its class for this process."""
    try:
        with threads.real_setter():
            return _script_as_is(subject)
    except Exception:
        store = _recursive.concrete_type_store
        for types in store.type_store.values():
            # The others have some of their methods, which can't be defined again.
            types[:] = [each for each in types if each in store.methods_compiled]
        raise


def node_kinds(block: Any) -> set[str]:
    """The operators of a graph or block, nested blocks included."""
    kinds = set()
    for node in block.nodes():
        kinds.add(kind := node.kind())
        # Asking for blocks costs a C++ exception, and most nodes are of kinds that never have any.
        if kind not in ("prim::Constant", "prim::GetAttr") and not kind.startswith("aten::"):
            for inner in node.blocks():
                kinds |= node_kinds(inner)
    return kinds


_KIND = re.compile(r" = (\w+::\w+)")
_MISLEADING = re.compile(r'"|\^|\nwith ')
"""A string, a call into Python, and a subgraph."""


def graph_kinds(graph: Any) -> set[str]:
    """`node_kinds` of a whole graph, five times sooner: the printed graph says which kinds to ask about.

    The text has a number after the kind of a node with a subgraph, and no kind for a call into Python.
    """
    printed = set(_KIND.findall(text := graph.str(False)))
    if not _MISLEADING.search(text):
        return printed
    numbered = (found[1] for name in printed if (found := re.fullmatch(r"(.+::.+)_\d+", name)))
    return {name for name in ("prim::PythonOp", *printed, *numbered) if graph.findNode(name) is not None}


FORKS = frozenset({"prim::fork", "prim::awaitable"})
"""Nodes that hold their code in a graph of its own, which inlining leaves alone."""


def forked_graphs(graph: Any) -> Iterator[Any]:
    """The code of each fork in `graph`, at any depth, with its calls inlined."""
    for node in (node for kind in FORKS for node in graph.findAllNodes(kind)):
        _C._jit_pass_inline(inner := node.g("Subgraph").copy())
        yield inner
        yield from forked_graphs(inner)


def method_graphs(module: Any, names: Collection[str] | None = None) -> Iterator[Any]:
    """The graphs of these methods of a `torch._C.ScriptModule`, or else of all its methods and hooks."""
    yield from (module._get_method(it).graph for it in module._method_names() if names is None or it in names)
    if names is None:
        yield from (each.graph for each in (*module._get_forward_pre_hooks(), *module._get_forward_hooks()))


NO_OPERATOR = "Unknown builtin op:"
"""How the compiler starts to refuse a name that it takes for an operator, and has no overload of."""

STUBS = {"_VariableFunctions.pyi": "", "_nn.pyi": "", "__init__.pyi": "TensorBase"}
"""The wheel's stubs in `torch/_C`, and the class in each that holds methods. Up to 2.1 it starts with `_`."""


def define(source: str, resolve: Callable[[str], Any]) -> Any:
    """Compile `f` from a string, many times faster than `script` compiles it from a Python function."""
    unit = _C.CompilationUnit()
    with threads.real_setter():
        unit.define(source, resolve)
    return unit.find_function("f")


def resolver(scope: Mapping[str, object]) -> Callable[[str], Any]:
    """What tells the compiler the meaning of a global name or of an annotation."""
    names: Any = SimpleNamespace(**scope)
    resolve = _jit_internal.createResolutionCallbackFromEnv(names)
    # Told nothing, the compiler reads its own basic types in C++, which is far quicker than asking Python.
    basic = re.compile(r"(?:(?:Tensor|int|float|bool|str|List|Optional|Dict|Tuple)\b[][, ]*)+")
    return cache(lambda name: None if basic.fullmatch(name) else resolve(name))


def all_schemas() -> list[Any]:
    return list(_C._jit_get_all_schemas())


def schemas_of(operator: str) -> list[Any]:
    return sorted(_C._jit_get_schemas_for_operator(operator), key=lambda s: (s.overload_name, str(s)))


def custom_class_schemas() -> list[Any]:
    """The methods of the C++ classes in `torch.classes`."""
    return list(_C._jit_get_custom_class_schemas())


def is_operator(function: object) -> bool:
    """Whether this is one of `torch.ops`."""
    return isinstance(function, torch._ops.OpOverloadPacket)


def operator_of(function: Any) -> str | None:
    """The operator that the compiler puts in place of a call to `function`, if any."""
    if is_operator(function):
        return str(function._qualified_op_name)
    operator: str | None = _builtins._find_builtin(function)
    return operator


def boolean_dispatch(function: Any) -> tuple[str, bool, dict[bool, Any]] | None:
    """The argument that picks one of two functions, its default, and the function for each value."""
    entry: Any = inspect.isfunction(function) and _jit_internal.boolean_dispatched.get(function)
    if not entry:
        return None
    return entry["arg_name"], entry["default"], {False: entry["if_false"], True: entry["if_true"]}


def scripted_schemas(function: Any) -> list[Any]:
    """The schemas of a Python function as a caller sees them. Raises what the compiler raises."""
    if isinstance(function, _C.ScriptFunction):
        return [function.schema]
    compiled = _script._get_overloads(function) or [_recursive.try_compile_fn(function, None)]
    return [each.schema for each in compiled if each is not None]


def python_function(function: Any) -> Any:
    """A function in Python, or the one that a script function was made from, where torch has kept that."""
    if isinstance(function, _C.ScriptFunction):
        function = getattr(function, "_torchdynamo_inline", None)
    return function if inspect.isfunction(inspect.unwrap(function)) else None


def is_plain_instance(value: object) -> bool:
    """Whether the compiler takes this for an object of a class that it has to compile."""
    special = (torch.Tensor, torch.nn.Module, tuple, enum.Enum, type)
    return hasattr(value, "__dict__") and not callable(value) and not isinstance(value, special)


def is_half_compiled(cls: type) -> bool:
    """Whether the compiler registered this Python class and then refused it. It would take it next time."""
    if _state._get_script_class(cls) is not None:
        return False
    return _state._python_cu.get_class(_jit_internal._qualified_name(cls)) is not None


def annotation_type(annotation: object) -> Any:
    """The compiler's type for a Python annotation, or None."""
    return annotations.try_ann_to_type(
        annotation, _C._jit_tree_views.SourceRangeFactory("", None, 0, 0).make_raw_range(0, 0)
    )


def forward_methods(module: Any) -> list[Any]:
    """The compiled `forward` of a script module: one method, or one for each declared overload."""
    names = sorted(name for name in module._c._method_names() if re.fullmatch(r"forward(__\d+)?", name))
    return [module._c._get_method(name) for name in names]


def is_native(function: object) -> bool:
    """Whether calls go through torch's argument parser, which a `TorchFunctionMode` can stop after."""
    owner = getattr(function, "__objclass__", None)
    if owner is not None:
        return owner in torch.Tensor.__mro__[:-1]
    return inspect.isbuiltin(function) and str(function.__module__).startswith("torch")


def op_infos() -> list[Any]:
    """The descriptions of operators that torch's own tests use. Importing them needs expecttest and NumPy."""
    return list(importlib.import_module("torch.testing._internal.common_methods_invocations").op_db)


def op_samples(op: Any, dtype: torch.dtype) -> Iterable[Any]:
    """An OpInfo's samples, always the same. `sample_inputs` takes far longer, seeking a test's name."""
    importlib.import_module("torch.testing._internal.common_utils").set_rng_seed(0)
    samples: Iterable[Any] = op.sample_inputs_func(op, "cpu", dtype, False)
    return samples


def fill_uninitialised_memory() -> None:
    """From 2.1, deterministic mode fills what `torch.empty` returns. Its public switch is slow."""
    _C._set_deterministic_algorithms(True, warn_only=True)


def unoptimised() -> AbstractContextManager[None]:
    """Run graphs as they are. Optimising a large one takes far longer than running it once."""
    manager: AbstractContextManager[None] = _fuser.optimized_execution(False)
    return manager


def warm_up() -> None:
    """Make the compiler register the operators that it defines on first use."""
    _builtins._get_builtin_table()
    define("def f(x: Tensor):\n    return x.shape, x.size(0)\n", resolver({}))(torch.ones(1))
