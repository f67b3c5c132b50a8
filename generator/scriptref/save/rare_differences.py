"""What a scripted model does otherwise than Python on some rare input, and no trap of the catalog covers."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from scriptref.models.inspector import internals
from scriptref.models.inspector.program import walk
from scriptref.save.drafts import Blocked
from scriptref.save.magnitudes import CHANGING
from scriptref.save.number_guards import Placing, graphs_of
from scriptref.save.runtime.replacing import origin_of
from scriptref.save.specialiser.symbols import is_saved_as_an_int
from scriptref.usercode.subjects import python_modules

_OF_EVERY_MODULE = frozenset(vars(nn.Module()))
_UNCHANGING = (type(None), bool, int, float, str, bytes, tuple, torch.Tensor, torch.dtype, torch.device)
_FLOATS, _INTS = {"float", "List[float]"}, {"int", "List[int]"}
_COMPARING = ("eq", "ne", "lt", "le", "gt", "ge")
_PRINTING = ("str", "format", "percentFormat")
_PASSING_ON = (*_PRINTING, "add", "warn", "__contains__", "__is__", "__isnot__", "device")


def require_no_rare_difference(model: Any, scripted: Any, place: Placing) -> None:
    """Raises `Blocked`."""
    graphs = [internals.inlined_copy(each) for each in graphs_of(scripted)]
    nodes = [node for graph in graphs for node, *_ in walk(graph)]
    for node in nodes:
        if (difference := _of_pythons_values(node)) and (line := place(origin_of(node))):
            raise Blocked(f"scripted, {difference}", line.file, line.number)
    if scripted is not model and any(_hands_out_a_constant(each.copy()) for each in graphs):
        raise Blocked(
            "scripted, a tensor that is made of constants is one for all calls, and a caller may change it"
        )
    if not any(map(_may_change_state, nodes)):
        return
    for cls in {type(each) for each in python_modules(model)}:
        if not cls.__setattr__.__module__.startswith("torch."):
            raise Blocked(f"scripted code sets an attribute with no call of `{cls.__name__}.__setattr__`")
    if name := next(_shared(model, scripted), None):
        raise Blocked(f"`{name}` has two names, and scripting makes two of it, which calls may change apart")


def _of_pythons_values(node: Any) -> str | None:
    """The difference in an operation that has no tensor in it."""
    namespace, _, name = node.kind().partition("::")
    if namespace != "aten" and name not in ("min", "max", "abs"):
        return None
    types = [str(each.type()) for each in node.inputs()]
    if name in _PRINTING and not {"str", "int", "bool"}.issuperset(types) and not _is_only_reported(node):
        return "floats, tensors and lists are turned into other text than Python's"
    if name in ("tensor", "as_tensor") and types[0] in ("List[int]", "List[bool]") and _may_be_empty(node):
        return "an empty list gives a tensor of another dtype than Python's"
    if not types or any("Tensor" in str(each.type()) for each in (*node.inputs(), *node.outputs())):
        return None
    if "complex" in types or name == "hash":
        return "complex numbers and hashes can differ from Python's"
    if "number" in types and name not in (*_COMPARING, "Int", "Float", *_PRINTING):
        return "the result of `item()` can be rounded or wrap around, where Python's isn't"
    floats = (each.toIValue() for each in node.inputs() if str(each.type()) == "float")
    if name not in _COMPARING and any(map(is_saved_as_an_int, floats)):
        return "a whole float from 1e10 up is an int once the file is loaded"
    if types[0] == "str" and name not in (*_COMPARING, *_PASSING_ON):
        return "a string is its UTF-8 bytes, and its methods know only ASCII"
    if name in ("floordiv", "remainder", "divmod") and _FLOATS.intersection(types):
        return "`//` and `%` of floats round otherwise than Python's"
    if name in ("min", "max", "sort", "sorted") and _FLOATS.intersection(types):
        return "`min`, `max` and sorting treat NaN otherwise than Python's"
    if name == "round" and any(each.user.kind() != "aten::Int" for each in node.output().uses()):
        return "`round` gives a float"
    if name in ("pow", "sum", "factorial") and _INTS.issuperset(types):
        return "a power of ints is a float, and `sum` and `factorial` wrap around"
    return None


def _may_be_empty(making: Any) -> bool:
    """Whether a tensor is made with no dtype of a list that isn't written out."""
    items, dtype = making.inputsAt(0), making.inputsAt(1)
    is_written_out = items.node().kind() == "prim::Constant" or (
        items.node().kind() == "prim::ListConstruct" and items.node().inputsSize()
    )
    return dtype.type().kind() != "IntType" and not is_written_out and items.node().kind() != "aten::size"


def _hands_out_a_constant(graph: Any) -> bool:
    """Whether the executor computes a tensor ahead that the graph returns or stores. It changes the graph."""
    torch._C._jit_pass_constant_propagation(graph)
    constants = [each.output() for each in graph.findAllNodes("prim::Constant")]
    if not (
        tensors := [
            each
            for each in constants
            if "Tensor" in each.type().annotation_str and each.toIValue() is not None
        ]
    ):
        return False
    leaving = [*graph.outputs(), *(each.inputsAt(1) for each in graph.findAllNodes("prim::SetAttr"))]
    aliases = graph.alias_db()
    return any(aliases.may_contain_alias(each, other) for each in tensors for other in leaving)


def _is_only_reported(node: Any) -> bool:
    """Whether its text only goes into errors, warnings and `print`."""
    return all(
        each.user.kind() in ("prim::RaiseException", "prim::Print", "aten::warn")
        or (each.user.kind() in ("aten::add", "aten::format") and _is_only_reported(each.user))
        for each in node.output().uses()
    )


def _may_change_state(node: Any) -> bool:
    if node.kind() in CHANGING:
        return next(node.inputs()).node().kind() not in ("prim::ListConstruct", "prim::DictConstruct")
    return bool(node.kind() == "prim::SetAttr")


def _shared(model: Any, scripted: Any) -> Iterator[str]:
    """The modules, lists and other objects that the scripted model holds under more than one name."""
    modules = dict(model.named_modules(remove_duplicate=False)) if isinstance(model, nn.Module) else {}
    twins = dict(scripted.named_modules(remove_duplicate=False)) if modules else {}
    attributes = {
        f"{path}.{name}".lstrip("."): value
        for path, module in modules.items()
        for name, value in vars(module).items()
        if name not in _OF_EVERY_MODULE and not isinstance(value, _UNCHANGING)
        if path in twins and twins[path]._c.hasattr(name)
    }
    counts = Counter(map(id, (named := modules | attributes).values()))
    return (name for name, value in named.items() if counts[id(value)] > 1)
