"""Annotations, from the types that were seen."""

import ast
import re

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.parameters import REFUSED_ARGUMENT, declared_type, mistyped
from scriptref.diagnosis.stand_ins import is_empty, parameter_at, variable_in
from scriptref.lint.wording import MISMATCH
from scriptref.rewrites.editor.edits import Annotate, Edit, Replace
from scriptref.rewrites.snippets import Edits, annotation, assignments, code, rewrite
from scriptref.script.types import Type, parse_type
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import bound_names, own_expressions, reads
from scriptref.usercode.value_types import NONE, is_writable, join

_INFERRED = ("List[Tensor]", "Dict[str, Tensor]", "None")


def _said_type(text: str) -> Type | None:
    """A type from the compiler's message, if it is made of the built-in ones."""
    text = text.replace("NoneType", "None").replace(" (inferred)", "")
    is_plain = re.fullmatch(r"(\W|Tensor|int|float|bool|str|List|Tuple|Dict|Optional)+", text)
    return parse_type(text) if is_plain else None


@rewrite
def annotate_parameter(fault: Fault, scope: Scope) -> Edits:
    """`def f(x, dim=-1)` becomes `def f(x, dim: int = -1)`. An annotation that can't be read is replaced."""
    parameter = parameter_at(scope, fault.node)
    if not parameter or parameter not in scope.definition.parameters:
        return
    if any(each.topic == "functions.as-value" for each in mistyped(scope)):
        return  # A function that is handed a function has to be written anew.
    seen = next((each.type for each in mistyped(scope) if each.parameter is parameter), None)
    default = scope.definition.default(parameter)
    held = join(scope.seen(parameter).types | (scope.seen(default).types if default else set()))
    if parameter.annotation and not seen and default and scope.value(default) is None:
        written = code(fault.source, parameter.annotation)
        if "default value" in fault.said:
            yield [Annotate(fault.source, parameter, f"Optional[{written}]")]
        if held == NONE:
            return
    if (refused := REFUSED_ARGUMENT.search(fault.said)) and not scope.seen(parameter).times:
        seen = _said_type(refused[2])
    if declared := declared_type(seen or held, parameter, scope):
        yield [Annotate(fault.source, parameter, annotation(fault.source, declared))]


@rewrite
def allow_none(fault: Fault, scope: Scope) -> Edits:
    """A parameter that is declared `float`, and is given None, becomes `Optional[float]`."""
    refused = MISMATCH.search(fault.said)
    if refused and refused[3] == "NoneType" and isinstance(fault.node, ast.Call):
        for callee in scope.callees(fault.node):
            for each in callee.parameters:
                if each.arg == refused[2] and each.annotation and NONE in scope.seen(each).types:
                    yield [Annotate(callee.source, each, f"Optional[{code(callee.source, each.annotation)}]")]


@rewrite
def annotate_variable(fault: Fault, scope: Scope) -> Edits:
    """`sizes = []` becomes `sizes: List[int] = []`, and `last = None` becomes Optional."""
    used = [each.id for each in own_expressions(fault.statement) if isinstance(each, ast.Name)]
    named = variable_in(fault.said)
    for name in [named] if named else dict.fromkeys(used):
        found = join(scope.variable_types(name))
        starts = [
            each
            for each in assignments(scope.definition.node, name)
            if is_empty(each.value) or (named and ast.unparse(each.value) == "None")
        ]
        item = re.search(r"previously matched to type Tensor is matched to type (\S+?)\.?$", fault.said)
        if item and not is_writable(found):
            found = Type("List", (parse_type(item[1]),))
        given = re.search(r"type NoneType but is now being assigned to a value of type (.+)", fault.said)
        if given and found == NONE:
            found = _said_type(given[1]) or NONE
        if starts and not is_empty(starts[0].value):
            found = join([found, NONE])
        if not starts or not is_writable(found) or str(found) in _INFERRED:
            continue
        # The compiler takes an annotation only at the top of a function, or on a variable that is new there.
        edits: list[Edit] = [Annotate(fault.source, starts[0], annotation(fault.source, found))]
        yield edits + [
            Replace(
                fault.source,
                each.value,
                f"torch.jit.annotate({annotation(fault.source, found)}, {ast.unparse(each.value)})",
            )
            for each in starts[1:]
            if is_empty(each.value)
        ]


@rewrite
def split_assignment(fault: Fault, scope: Scope) -> Edits:
    """`losses, scores = [], []` becomes two lines, so that `scores` can have its annotation."""
    source, named = fault.source, variable_in(fault.said)
    used = {named} if named else {each.id for each in reads(fault.statement)}
    for node in ast.walk(scope.definition.node):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                is_plain = all(isinstance(each, ast.Name) for each in targets)
                if not is_plain or bound_names(node) & {each.id for each in reads(node)}:
                    continue
                names = [ast.unparse(each) for each in targets]
                declared = {
                    name: f": {annotation(source, found)}"
                    for name, value in zip(names, values, strict=True)
                    if name in used and (is_empty(value) or ast.unparse(value) == "None")
                    if is_writable(found := join(scope.variable_types(name) | scope.seen(value).types))
                    if str(found) not in _INFERRED
                }
                lines = (
                    f"{n}{declared.get(n, '')} = {code(source, v)}"
                    for n, v in zip(names, values, strict=True)
                )
                if declared:
                    yield [Replace(source, node, "\n".join(lines))]


@rewrite
def annotate_result(fault: Fault, scope: Scope) -> Edits:
    """Returns of two types get a Union or an Optional, and a wrong return type is corrected."""
    function = scope.definition.node
    two = re.search(
        r"(?:returned a value of|annotated as having) type (.+) "
        r"but (?:this .* value of|is actually of) type (.+)",
        fault.said,
    )
    if two and fault.error and "__torch__" not in fault.error.message:
        types = [
            parse_type(each.replace("NoneType", "None").replace(" (inferred)", "")) for each in two.groups()
        ]
        members = [member for each in types for member in (each.inner if each.name == "Union" else [each])]
        returned = [each.value for each in ast.walk(function) if isinstance(each, ast.Return) and each.value]
        if function.returns and len(returned) == 1:
            members = members[-1:]
        optional = NONE in members and len(members) == 2
        found = join(members) if optional or len(members) == 1 else Type("Union", tuple(members))
        yield [Annotate(fault.source, function, annotation(fault.source, found))]
    elif function.returns and function.returns in fault.source.outwards(fault.node):
        returns = (each.value for each in ast.walk(function) if isinstance(each, ast.Return) and each.value)
        if is_writable(found := join(map(scope.type, returns))):
            yield [Annotate(fault.source, function, annotation(fault.source, found))]


@rewrite
def annotate_once(fault: Fault, scope: Scope) -> Edits:
    """An annotation goes, where it repeats that of an outer block or stands on an attribute."""
    source, statement = fault.source, fault.statement
    if isinstance(statement, ast.AnnAssign) and re.search("already defined|must be declared", fault.said):
        target = code(source, statement.target)
        yield [
            Replace(source, each, f"{target} = {code(source, each.value)}")
            for each in ast.walk(scope.definition.node)
            if isinstance(each, ast.AnnAssign)
            and each.value
            and each.lineno >= statement.lineno
            and code(source, each.target) == target
        ]
