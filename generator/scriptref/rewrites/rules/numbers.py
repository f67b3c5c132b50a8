"""Numbers of the type that the compiler wants."""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.stand_ins import variable_in
from scriptref.diagnosis.topics import constructor_parameters, ints_for_floats, missing_attribute
from scriptref.lint.wording import MISMATCH
from scriptref.rewrites.editor.edits import Edit, Replace
from scriptref.rewrites.snippets import (
    Edits,
    assignments,
    code,
    in_constructor,
    methods,
    module_rewrite,
    near,
    operand,
    origins,
    owner,
    rewrite,
    self_attribute,
)
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import UserFile, own_expressions, reads
from scriptref.usercode.value_types import BOOL, FLOAT, INT, TENSOR, type_of


def as_float(source: UserFile, node: ast.expr, optional: bool = False) -> Replace:
    text = code(source, node)
    if isinstance(node, ast.Tuple | ast.List):
        return Replace(source, node, f"[{', '.join(as_float(source, each).code for each in node.elts)}]")
    if re.fullmatch(r"-?\d+", text):
        return Replace(source, node, f"{text}.0")
    return Replace(
        source, node, f"float({text}) if {text} is not None else None" if optional else f"float({text})"
    )


def argument(call: ast.Call, callee: Any, name: str) -> ast.expr | None:
    """What a call gives for a parameter."""
    given = {each.arg: each.value for each in call.keywords}
    with suppress(TypeError, ValueError):
        if not any(isinstance(each, ast.Starred) for each in call.args):
            given |= zip(
                inspect.signature(
                    getattr(callee, "forward", callee) if not isinstance(callee, type) else callee
                ).parameters,
                call.args,
                strict=False,
            )
    return given.get(name)


def _mismatches(fault: Fault, scope: Scope) -> Iterator[tuple[str, str, list[ast.expr]]]:
    """Each complaint about a call: the wanted type, the found one, and the arguments that it may mean."""
    if isinstance(call := fault.node, ast.Call):
        for wanted, name, found in MISMATCH.findall(fault.said):
            exact = argument(call, next(iter(scope.values(call.func)), None), name)
            yield wanted, found, [exact] if exact else call.args


@rewrite
def convert_argument(fault: Fault, scope: Scope) -> Edits:
    """`scale_factor=2` becomes `scale_factor=2.0`. So too for a flag, or a tensor used as an int."""
    source = fault.source
    for wanted, found, arguments in _mismatches(fault, scope):
        if "float" in wanted and re.fullmatch(r"int|Tuple\[int(, int)*\]", found):
            ints = [
                each
                for each in arguments
                if _is_int(each, scope) or (isinstance(each, ast.Tuple) and "Tuple" in found)
            ]
            edits: list[Edit] = [_floated(each, wanted, scope) for each in ints]
            yield from ([each] for each in edits)
            yield edits
        elif wanted == "bool" and found == "int":
            for each in arguments:
                if _is_int(each, scope):
                    text = code(source, each)
                    yield [Replace(source, each, {"0": "False", "1": "True"}.get(text, f"bool({text})"))]
        elif "int" in wanted and ("Tensor" in found or "number" in found):
            items = [
                item
                for each in arguments[len(arguments) > 1 and scope.type(arguments[0]) == TENSOR :]
                for item in getattr(each, "elts", [each])
            ]
            whole = [
                each
                for each in items
                if (dtypes := scope.seen(each).dtypes) and not any(d.is_floating_point for d in dtypes)
            ]
            yield [Replace(source, each, f"int({code(source, each)})") for each in whole]


def _floated(node: ast.expr, wanted: str, scope: Scope) -> Replace:
    """An attribute may be None or a tuple in another configuration, if the parameter takes those."""
    source, cls, text = scope.definition.source, owner(scope), ast.unparse(node)
    others = origins(cls, text) if cls and self_attribute(node) else []
    unsure = [each for each in others if type(scope.value(each)) not in (int, float)]
    shown = any(isinstance(each, ast.Tuple | ast.List | ast.Constant) for each in unsure)
    if shown or (unsure and wanted != "float"):
        return Replace(source, node, f"float({text}) if isinstance({text}, int) else {text}")
    return as_float(source, node)


@rewrite
def float_in_conditional(fault: Fault, scope: Scope) -> Edits:
    """`p if self.training else 0` becomes `p if self.training else 0.0`."""
    if re.search("true branch has type (float but .* int|int but .* float)$", fault.said):
        for node in (each for each in near(fault) if isinstance(each, ast.IfExp)):
            literals = (each for each in (node.body, node.orelse) if not any(reads(each)))
            yield [as_float(fault.source, each) for each in literals if scope.type(each) == INT]


def _is_int(node: ast.expr, scope: Scope) -> bool:
    """In a branch that didn't run, anything but a literal might be None or a tuple."""
    return scope.type(node) in (INT, FLOAT) and INT in scope.seen(node).types


@module_rewrite
def convert_for_constructor(fault: Fault) -> Edits:
    """`nn.Dropout(0)` becomes `nn.Dropout(0.0)`, and a NumPy integer that sizes a layer becomes an int."""
    call, source = fault.node, fault.source
    if fault.scope or not isinstance(call, ast.Call):
        return
    cls = type(fault.module)
    yield [
        as_float(
            source,
            given,
            optional=bool(re.search("None|Optional", str(constructor_parameters(cls)[name]))),
        )
        for name in ints_for_floats(fault)
        if (given := argument(call, cls, name))
    ]
    numpy = re.search(r"'numpy\.u?int\d+' object in attribute '\w+\.(\w+)'", fault.said)
    if numpy and (size := argument(call, cls, numpy[1])) and type_of(getattr(fault.module, numpy[1])) == INT:
        yield [Replace(source, size, f"int({code(source, size)})")]


@rewrite
def keep_python_type(fault: Fault, scope: Scope) -> Edits:
    """Scripted, `n ** 2` and `round(p)` are floats and `x.item()` is either. They get Python's type back."""
    if not re.search(r"\b(float|number|Scalar)\b", fault.said):
        return
    statements, edits = [fault.statement], []
    for statement in statements:
        for node in own_expressions(statement):
            if isinstance(node, ast.Name):
                statements += [
                    each for each in assignments(scope.definition.node, node.id) if each not in statements
                ]
            if isinstance(node, ast.expr) and (kind := _loose_type(node, scope)):
                calls = (each for each in fault.source.outwards(node) if isinstance(each, ast.Call))
                if not any(ast.unparse(each.func) in ("int", "float", "bool") for each in calls):
                    edits.append(Replace(fault.source, node, f"{kind}({code(fault.source, node)})"))
    yield [
        each
        for each in edits
        if not any(other is not each and each.node in ast.walk(other.node) for other in edits)
    ]


def _loose_type(node: ast.expr, scope: Scope) -> str | None:
    types = scope.seen(node).types
    match node:
        case ast.BinOp(op=ast.Pow()) | ast.Call(ast.Name("round" | "pow")) if types == {INT}:
            return "int"
        case ast.Call(ast.Attribute(attr="item")) if types in ({INT}, {FLOAT}, {BOOL}):
            return str(next(iter(types)))
    return None


@rewrite
def start_with_final_type(fault: Fault, scope: Scope) -> Edits:
    """A sum's `0` becomes `0.0`, or a tensor of no dimensions, which promotes as a number does."""
    source, function = fault.source, scope.definition.node
    target = getattr(fault.statement, "target", None)
    name = variable_in(fault.said) or (target.id if isinstance(target, ast.Name) else "")
    starts = [
        each.value
        for each in assignments(function, name)
        if re.fullmatch(r"-?\d+(\.0*)?", code(source, each.value))
    ]
    later = scope.variable_types(name)
    if starts and TENSOR in later:
        edits: list[Edit] = [Replace(source, each, f"torch.tensor({code(source, each)})") for each in starts]
        for each in ast.walk(function):
            # In place, the first step would keep the shape and the dtype of the start.
            if isinstance(each, ast.AugAssign) and ast.unparse(each.target) == name:
                step = ast.BinOp(
                    ast.Name(name),
                    each.op,
                    ast.Name(
                        code(source, each.value) if _binds_tighter(each) else operand(source, each.value)
                    ),
                )
                edits.append(Replace(source, each, f"{name} = {ast.unparse(step)}"))
        yield edits
    elif starts and FLOAT in later:
        yield [as_float(source, each) for each in starts if scope.type(each) == INT]


def _binds_tighter(step: ast.AugAssign) -> bool:
    product = isinstance(step.value, ast.BinOp) and isinstance(step.value.op, ast.Mult | ast.Div | ast.Pow)
    return product and isinstance(step.op, ast.Add | ast.Sub)


@rewrite
def convert_attribute(fault: Fault, scope: Scope) -> Edits:
    """`self.width = np.prod(shape)` becomes `int(np.prod(shape))`."""
    attribute, cls = missing_attribute(fault), owner(scope)
    if fault.topic == "modules.numpy-attribute" and attribute and cls and self_attribute(attribute):
        kind = scope.type(attribute)
        values = [each.value for each in assignments(cls, ast.unparse(attribute))]
        if kind in (INT, FLOAT) and len(values) == 1:
            yield [Replace(fault.source, values[0], f"{kind}({code(fault.source, values[0])})")]
        elif _is_only_an_index(attribute, scope) and (constructor := methods(cls).get("__init__")):
            written = ast.unparse(attribute)
            if all(constructor in fault.source.outwards(each) for each in values):
                yield [in_constructor(fault.source, cls, f"{written} = {written}.tolist()")]


def _is_only_an_index(array: ast.Attribute, scope: Scope) -> bool:
    """As an index into a tensor, a list of ints does what an array of them does."""
    source, value = scope.definition.source, scope.value(array)
    uses = [
        each
        for each in source.attributes[array.attr]
        if getattr(source.around(each, ast.FunctionDef), "name", "") != "__init__"
    ]
    indices = [parent if isinstance(parent := source.parents[each], ast.Tuple) else each for each in uses]
    return (
        value.ndim == 1
        and value.dtype.kind == "i"
        and all(getattr(source.parents[each], "slice", None) is each for each in indices)
    )


@rewrite
def spell_out_step(fault: Fault, scope: Scope) -> Edits:
    """`n //= 2` becomes `n = n // 2`, which for a number is the same."""
    match fault.statement:
        case ast.AugAssign(ast.Name(name), ast.FloorDiv(), value) if scope.variable_types(name) in (
            {INT},
            {FLOAT},
        ):
            yield [
                Replace(fault.source, fault.statement, f"{name} = {name} // {operand(fault.source, value)}")
            ]
