"""Types, as the text that a signature shows: `Optional[int | List[int]]`, `Number`, `List[T]`."""

import ast
import re
from functools import cache
from typing import Any

import torch

_SHOWN = {
    "NumberType": "Number",
    "SymIntType": "int",
    "SymBoolType": "bool",
    "SymFloatType": "float",
    "ScalarTypeType": "torch.dtype",
    "LayoutType": "torch.layout",
    "MemoryFormatType": "torch.memory_format",
    "QSchemeType": "torch.qscheme",
    "DeviceObjType": "torch.device",
    "GeneratorType": "torch.Generator",
    "StreamObjType": "torch.Stream",
    "NoneType": "None",
    "TensorType": "Tensor",
    "VarType": "T",
}
_CONTAINERS = {
    "OptionalType": "Optional",
    "ListType": "List",
    "DictType": "Dict",
    "TupleType": "Tuple",
    "UnionType": "Union",
    "FutureType": "torch.jit.Future",
}

# What a probe declares where the shown type isn't one that users can annotate with.
_DECLARED = {"Number": "float", "T": "int", "torch.layout": "int", "torch.memory_format": "int"}

_EXAMPLES = {
    "Tensor": "torch.rand(shape)",
    "int": "1",
    "float": "0.5",
    "bool": "True",
    "complex": "1j",
    "str": "'1'",
    "Number": "1",
    "T": "1",
    "Any": "1",
    "None": "None",
    "torch.dtype": "torch.float32",
    "torch.device": "torch.device('cpu')",
    "torch.layout": "torch.strided",
    "torch.memory_format": "torch.contiguous_format",
    "torch.qscheme": "torch.per_tensor_affine",
    "torch.Generator": "torch.Generator()",
}


def shown_type(jit_type: Any, broadcasts: bool = False) -> str:
    """One of the compiler's types. A list that `broadcasts` can be given as one number."""
    kind = jit_type.kind()
    if kind in _SHOWN:
        return _SHOWN[kind]
    if kind not in _CONTAINERS or jit_type.annotation_str.startswith("__torch__"):
        return re.sub(r"__torch__\.|___torch_mangle_\d+\.|probe_[0-9a-f]{12}\.", "", jit_type.annotation_str)
    inner = ", ".join(shown_type(each, broadcasts) for each in jit_type.containedTypes())
    if not inner:
        # An operator that returns nothing gives an empty tuple.
        return "None"
    if kind == "ListType" and broadcasts and inner in ("int", "float"):
        return f"{inner} | List[{inner}]"
    return f"{_CONTAINERS[kind]}[{inner}]"


@cache
def declared_type(shown: str) -> str:
    """The annotation with which a probe stands for a shown type."""
    narrowed = re.sub(r"\w+ \| ", "", shown)
    return re.sub(r"[\w.]+", lambda match: _DECLARED.get(match[0], match[0]), narrowed)


def element_type(shown: str) -> str | None:
    """The `int` of `List[int]`, or None for what is no list."""
    match = re.fullmatch(r"(?:\w+ \| )?List\[(.*)\]", shown)
    return match[1] if match else None


@cache
def example_of(shown: str) -> str | None:
    """An expression for a value of this type, if we have one. In it, `shape` is a tensor's shape."""
    try:
        return _example(ast.parse(shown, mode="eval").body)
    except (KeyError, SyntaxError):
        return None


def _example(node: ast.expr) -> str:
    if isinstance(node, ast.BinOp):
        return _example(node.left)
    if not isinstance(node, ast.Subscript):
        return _EXAMPLES[ast.unparse(node)]
    container = ast.unparse(node.value)
    inner = [
        _example(each) for each in (node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice])
    ]
    return {
        "Optional": inner[0],
        "Union": inner[0],
        "List": f"[{inner[0]}, {inner[0]}]",
        "Dict": f"{{{inner[0]}: {inner[-1]}}}",
        "Tuple": f"({', '.join(inner)},)",
    }[container]


def type_of(value: object) -> str:
    """The annotation for a value. Raises `TypeError` if the value doesn't tell."""
    match value:
        case torch.Tensor():
            return "Tensor"
        case None:
            return "Optional[Tensor]"
        case bool() | int() | float() | complex() | str():
            return type(value).__name__
        case torch.dtype() | torch.device() | torch.Generator():
            return f"torch.{type(value).__name__}"
        case torch.layout() | torch.memory_format():
            return "int"
        case list() if len(types := {type_of(each) for each in value}) == 1:
            return f"List[{types.pop()}]"
        case tuple() if value:
            return f"Tuple[{', '.join(map(type_of, value))}]"
        case dict() if value:
            key, item = next(iter(value.items()))
            return f"Dict[{type_of(key)}, {type_of(item)}]"
    raise TypeError(f'the type of {value!r} is unclear; name the input as "x: List[int]"')
