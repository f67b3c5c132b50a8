"""Have every call of torch in the model's code come to the recording."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from scriptref.backend.compiler_state import replaced
from scriptref.save.specialiser import creation, indexing, vmapping
from scriptref.save.specialiser.binding import is_operator
from scriptref.save.specialiser.lists import OpenList
from scriptref.save.specialiser.operators import any_varies, aten, parts_of, record
from scriptref.save.specialiser.scripted_parts import call_scripted
from scriptref.save.specialiser.symbols import pinned
from scriptref.save.specialiser.tape import calling_frames, is_torchs
from scriptref.save.specialiser.tensors import Tensors, is_test, running_instruction, unrecorded

_C: Any = torch._C
_WRITTEN_IN_PYTHON = {
    "torch.nn.functional": ("", "_unary", "_variadic"),
    "torch.functional": ("", "_unary", "_variadic"),
    "torch._tensor": ("", "_unary", "_variadic"),
    "torch.overrides": ("_unary", "_variadic"),
}
"""Their functions would come to the mode whole.

Told that there is none, they run, and their operators come.
"""

_CASTS = {
    "float": torch.float32,
    "double": torch.float64,
    "half": torch.float16,
    "bfloat16": torch.bfloat16,
    "long": torch.int64,
    "int": torch.int32,
    "short": torch.int16,
    "char": torch.int8,
    "byte": torch.uint8,
    "bool": torch.bool,
    "cfloat": torch.complex64,
    "cdouble": torch.complex128,
}
_OPERATORS = {
    **{f"__{name}__": name for name in ("eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "mul", "matmul")},
    **{f"__{name}__": f"bitwise_{name}" for name in ("and", "or", "xor")},
    **{f"__r{name}__": f"bitwise_{name}" for name in ("and", "or", "xor")},
    **{f"__i{name}__": f"bitwise_{name}_" for name in ("and", "or", "xor")},
    **{f"__i{name}__": f"{name}_" for name in ("add", "sub", "mul", "div")},
    "__radd__": "add",
    "__rmul__": "mul",
    "__div__": "div",
    "__truediv__": "div",
    "__invert__": "bitwise_not",
    "__mod__": "remainder",
    "__imod__": "remainder_",
    "__floordiv__": "floor_divide",
    "__ifloordiv__": "floor_divide_",
    "nelement": "numel",
    "spmm": "mm",
    "dsmm": "mm",
    "T": "numpy_T",
    "H": "matrix_H",
    "data": "detach",
}
_ABOUT_THE_DTYPE = (
    "dtype",
    "is_floating_point",
    "is_complex",
    "is_signed",
    "element_size",
    "itemsize",
    "result_type",
)
_ABOUT_GRADIENTS = ("requires_grad_", "retain_grad", "register_hook", "share_memory_", "detach_")
_AS_USUAL = {
    **dict.fromkeys(
        ("requires_grad", "grad_fn", "is_leaf", "grad"), ("not {}.requires_grad", "don't require a gradient")
    ),
    **dict.fromkeys(
        ("layout", "is_sparse", "is_sparse_csr", "is_mkldnn"), ("{}.layout == torch.strided", "are dense")
    ),
    "is_quantized": ("not {}.is_quantized", "aren't quantized"),
}
"""For these properties, the test that a tensor has the usual value, and that in words."""
_LEAVING_TORCH = (
    "_base",
    "__dlpack__",
    "numpy",
    "data_ptr",
    "untyped_storage",
    "storage",
    "apply_",
    "map_",
    "__array__",
)
_STAY_IN_TORCH = "Compute it with torch's functions."


@contextmanager
def intercepting(tensors: Tensors) -> Iterator[None]:
    def text_of(tensor: torch.Tensor, **options: Any) -> str:
        if tensors.varies(tensor) and not tensors.tape.is_muted:
            tensors.tape.ask_to_interpret()
            raise tensors.tape.refusal("a tensor that depends on the inputs is turned into text")
        with unrecorded():
            return str(usual_text(tensor, **options))

    usual_text: Any = torch._tensor_str._str
    with ExitStack() as stack:
        for name, endings in _WRITTEN_IN_PYTHON.items():
            for ending in endings:
                module = importlib.import_module(name)
                stack.enter_context(replaced(module, f"has_torch_function{ending}", lambda *_: False))
        stack.enter_context(replaced(torch._tensor_str, "_str", text_of))
        if hasattr(functorch := sys.modules.get("torch._functorch.apis"), "vmap_impl"):
            stack.enter_context(replaced(functorch, "vmap_impl", vmapping.Vmap(tensors)))
        for cls in (_C.ScriptFunction, _C.ScriptMethod):
            scripted = partial(call_scripted, tensors, cls.__call__)
            stack.enter_context(
                replaced(cls, "__call__", lambda *a, call=scripted, **k: call(a[0], a[1:], k))
            )
        stack.enter_context(_Unseen(tensors))
        stack.enter_context(_Calls(tensors))
        yield


class _Calls(TorchFunctionMode):
    def __init__(self, tensors: Tensors) -> None:
        super().__init__()
        self.tensors = tensors

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return call(self.tensors, func, *args, **(kwargs or {}))


class _Unseen(TorchDispatchMode):
    """What reaches an operator by no function of torch's, as `Variable(x)` and `from_numpy` do."""

    def __init__(self, tensors: Tensors) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.tensors = tensors

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensors, operator = self.tensors, func._schema.name
        with unrecorded():
            if operator == "aten::lift_fresh":
                return creation.fresh(tensors, args[0])
            if operator == "aten::view" and list(args[0].shape) == list(args[1]):
                return aten(tensors, "alias", args[0])
            # Old releases run `x[0]`, `x[:n]` and `x[mask]` with no word to a mode.
            if operator not in ("aten::detach", "aten::alias") and running_instruction() != "BINARY_SUBSCR":
                # C++ may have computed the other arguments from the sizes.
                for each in (each for each in parts_of(args) if isinstance(each, torch.Tensor)):
                    list(map(pinned, tensors.shape(each)))
            return pinned(record(tensors, operator, func, args, kwargs or {}))


def call(tensors: Tensors, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """One of torch's functions, methods or properties."""
    name = function.__name__
    with unrecorded():
        if name == "__set__":
            return _set(tensors, function, *arguments)
        if name == "__get__":
            name = function.__self__.__name__
        if vmapping.has_items([arguments, list(keywords.values())]):
            return _on_items(tensors, name, function, arguments, keywords)

        if function in (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward):
            fix = "Have the model script as it is. `scriptref lint` lists what is in the way."
            raise tensors.tape.refusal("code that is written anew keeps no account of gradients", fix)
        if function is torch.Tensor.where:
            function, arguments = torch.where, (*arguments[1:2], arguments[0], *arguments[2:])
        if schema := getattr(function, "_schema", None):
            return record(tensors, schema.name, function, arguments, keywords)
        if operator := getattr(function, "_qualified_op_name", None):
            return record(tensors, operator, function, arguments, keywords)
        if (
            any(
                _C._functorch.is_functorch_wrapped_tensor(each)
                for each in parts_of(arguments)
                if isinstance(each, torch.Tensor)
            )
            or name == "_add_batch_dim"
        ):
            raise vmapping.refusal(tensors)
        if (special := _SPECIAL.get(name)) and (
            found := special(tensors, *arguments, **keywords)
        ) is not NotImplemented:
            return found
        return _ordinary(tensors, name, function, arguments, keywords)


def _on_items(tensors: Tensors, name: str, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Inside `torch.vmap`."""
    if name == "__getitem__":
        return vmapping.looked_up(tensors, *arguments)
    if name.startswith("__i") or not vmapping.is_elementwise(_OPERATORS.get(name, name)):
        raise vmapping.refusal(tensors)
    return vmapping.on_all(tensors, partial(call, tensors, function), arguments, keywords)


def _ordinary(tensors: Tensors, name: str, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    tape, given = tensors.tape, [*arguments, *keywords.values()]
    if name in _CASTS:
        return aten(tensors, "to", arguments[0], _CASTS[name])
    if name in _ABOUT_THE_DTYPE:
        for each in (each for each in given if isinstance(each, torch.Tensor)):
            tensors.ask(each, "dtype")
    elif name in _ABOUT_GRADIENTS:
        return arguments[0] if name.endswith("_") else None
    elif name in _AS_USUAL and any_varies(given, tensors):
        _require_the_usual(tensors, arguments[0], name)
    elif name in _LEAVING_TORCH and any_varies(given, tensors):
        raise tape.refusal(f"`{name}` takes a tensor that depends on the inputs out of torch", _STAY_IN_TORCH)
    elif is_operator(operator := f"aten::{_OPERATORS.get(name, name)}") and not _is_about_gradients(name):
        return record(tensors, operator, function, arguments, keywords)
    result = function(*map(pinned, arguments), **keywords)
    is_property = function.__name__ == "__get__"
    if not is_property and name not in _ABOUT_THE_DTYPE and any_varies(given, tensors):
        raise tape.refusal(f"TorchScript has no `{name}`", "Write it with other operators.")
    return result


def _require_the_usual(tensors: Tensors, tensor: torch.Tensor, name: str) -> None:
    """The model may branch on that. torch's own layers ask only to choose a faster way to the same result."""
    frame = next(calling_frames(), None)
    if frame and not is_torchs(frame.f_code.co_filename) and (name != "layout" or is_test(tensors.tape.line)):
        test, words = _AS_USUAL[name]
        tensors.tape.require(
            test.format(tensors[tensor].code), "tested kind", f"takes only inputs that {words}"
        )


def _is_about_gradients(name: str) -> bool:
    """A file is for inference, and keeps no account of them."""
    return "grad" in name.replace("gradient", "") or name in ("is_leaf", "_version", "output_nr", "names")


def _set(tensors: Tensors, function: Any, tensor: torch.Tensor, value: Any) -> None:
    match function.__self__.__name__:
        case "data" if value.dtype == tensor.dtype:
            record(tensors, "aten::set_", function, (tensor, value), {})
        case "requires_grad" | "grad":
            pass
        case name:
            raise tensors.tape.refusal(f"TorchScript can't set a tensor's `{name}` in this way")


def _size(tensors: Tensors, tensor: torch.Tensor, dim: Any = None) -> Any:
    if dim is None:
        return tensors.shape(tensor)
    return (
        tensors.size(tensor, dim)
        if type(dim) is int
        else record(tensors, "aten::size", torch.Tensor.size, (tensor, dim), {})
    )


def _device(tensors: Tensors, tensor: Any = None, *_: object, **__: object) -> Any:
    """Each read gives a new object, by which the file can follow this very tensor to another device."""
    if not isinstance(tensor, torch.Tensor):
        return NotImplemented
    device = tensor.device
    tensors.devices[id(device)] = device, f"{tensors[tensor].code}.device"
    return device


def _to_list(tensors: Tensors, tensor: torch.Tensor) -> Any:
    if not tensors.varies(tensor):
        return tensor.tolist()
    if (rank := tensors.rank(tensor)) != 1:
        return (
            [_to_list(tensors, each) for each in aten(tensors, "unbind", tensor)]
            if rank
            else tensors.number(tensor)
        )
    tensors.ask(tensor, "dtype")
    sample = tensor.new_ones(()).item()
    code = f"torch.jit.annotate(List[{type(sample).__name__}], {tensors[tensor].code}.tolist())"
    return OpenList(tensors, tensors.tape.assign(code).target, tensor.tolist(), sample)


def _type(tensors: Tensors, tensor: torch.Tensor, dtype: Any = None, *_: object, **__: object) -> Any:
    if dtype is None:
        tensors.ask(tensor, "dtype")
        return tensor.type()
    return aten(tensors, "to", tensor, tensor.new_empty(0).type(dtype).dtype)


def _new(tensors: Tensors, tensor: torch.Tensor, *arguments: Any, **_: object) -> Any:
    tensors.ask(tensor, "dtype")
    return creation.by_old_constructor(tensors, arguments, tensor.dtype, _device(tensors, tensor))


def _new_tensor(
    tensors: Tensors, tensor: torch.Tensor, data: Any, dtype: Any = None, device: Any = None, **_: object
) -> Any:
    tensors.ask(tensor, "dtype")
    return creation.tensor_of(tensors, data, dtype or tensor.dtype, device or _device(tensors, tensor))


def _as_tensor(tensors: Tensors, data: Any, dtype: Any = None, device: Any = None) -> Any:
    make = creation.converted if isinstance(data, torch.Tensor) else creation.tensor_of
    return make(tensors, data, dtype, device)


def _nonzero(tensors: Tensors, input: torch.Tensor, as_tuple: bool = False) -> Any:
    if not as_tuple:
        return aten(tensors, "nonzero", input)
    tensors.ask(input, "rank")
    return tuple(aten(tensors, "nonzero_numpy", input))


def _where(tensors: Tensors, *arguments: Any, **keywords: Any) -> Any:
    return _nonzero(tensors, arguments[0], True) if len(arguments) == 1 and not keywords else NotImplemented


def _rank(tensors: Tensors, tensor: torch.Tensor) -> int:
    return tensors.rank(tensor)


_SPECIAL: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("size", "shape"), _size),
    **dict.fromkeys(("dim", "ndim", "ndimension"), _rank),
    "__bool__": lambda tensors, tensor: bool(tensors.number(tensor, bool)),
    "__int__": lambda tensors, tensor: pinned(tensors.number(tensor, int)),
    "__index__": lambda tensors, tensor: (tensor.__index__(), pinned(tensors.number(tensor, int)))[1],
    "__float__": lambda tensors, tensor: pinned(tensors.number(tensor, float)),
    "nbytes": lambda tensors, tensor: (
        aten(tensors, "numel", tensor) * call(tensors, torch.Tensor.element_size, tensor)
    ),
    "item": Tensors.number,
    "tolist": _to_list,
    "__getitem__": indexing.read,
    "__setitem__": indexing.write,
    "device": _device,
    "type": _type,
    # The executor takes the result of `type_as` for a new tensor, and may drop a write to it.
    "type_as": lambda tensors, tensor, other: record(
        tensors, "aten::to", torch.Tensor.to, (tensor, other), {}
    ),
    "new": _new,
    "new_tensor": _new_tensor,
    "tensor": creation.tensor_of,
    **dict.fromkeys(("as_tensor", "asarray"), _as_tensor),
    "nonzero": _nonzero,
    "where": _where,
}
