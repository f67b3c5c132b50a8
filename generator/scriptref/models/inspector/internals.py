"""The private torch APIs that compile a saved model's code. Tried on 2.0 to 2.16."""

from typing import Any

import torch

_C: Any = torch._C


_borrowed: list[Any] = []


def compile_archive(data: bytes, top_class: str) -> tuple[dict[str, Any], list[str]]:
    """Load an archive. Returns every function that this compiled, by name, and the methods of `top_class`."""
    unit = _C.CompilationUnit()
    _C.import_ir_module_from_buffer(unit, data, None, {}, False)
    top = unit.get_class(top_class)
    if top is None:
        raise RuntimeError(f"{top_class} is not a class of the model's code")
    # Making an object this way runs nothing. Classes have no `method_names` in 2.0.
    methods = _C._create_object_with_type(top)._method_names()
    functions = {function.qualified_name: function for function in unit.get_functions()}
    return functions, [f"{top_class}.{name}" for name in methods]


def inlined_copy(graph: Any) -> Any:
    graph = graph.copy()
    _C._jit_pass_inline(graph)
    return graph


def fold_scalars(graph: Any) -> None:
    """Decide the branches that depend only on constant scalars and strings. No tensor is computed."""
    _C._jit_pass_constant_propagation_immutable_types(graph)


def upgraded_operators() -> set[str]:
    """The operators whose calls in an old archive are replaced on loading."""
    return {name.partition(".")[0] for name in _C._get_operator_version_map()}


def is_registered(operator: str) -> bool:
    return bool(_C._jit_get_schemas_for_operator(operator))


def can_write(operator: str) -> bool:
    """Whether any overload changes an argument."""
    return any(schema.is_mutable for schema in _C._jit_get_schemas_for_operator(operator))


def schema_of(text: str) -> Any:
    """torch's record for what `Node.schema` returned. None for a node without a schema."""
    return None if text == "(no schema)" else _C.parse_schema(text)


def borrow_overload(operator: str, signature: str) -> bool:
    """Give this process's compiler an overload with no kernel. False if torch can't parse `signature`."""
    namespace, _, name = operator.partition("::")
    library = _C._dispatch_library("FRAGMENT", namespace, "")
    # The overload lasts as long as its library. Only FROM_SCHEMA permits alias annotations.
    _borrowed.append(library)
    try:
        library.define(f"{name}.scriptref{len(_borrowed)}{signature}", "FROM_SCHEMA")
    except RuntimeError:
        return False
    return True


def has_class(name: str) -> bool:
    """Whether a C++ class, named as in saved code, is registered."""
    try:
        _C._get_custom_class_python_wrapper(*name.split(".")[-2:])
    except RuntimeError:
        return False
    return True
