"""Annotations, from the types that were seen."""

import ast
import re

from scriptref.lint.evidence import Scope
from scriptref.lint.faults import Fault
from scriptref.lint.finding.parameters import REFUSED_ARGUMENT, declared_type, mistyped
from scriptref.lint.finding.standing_in import is_empty, parameter_at, variable_in
from scriptref.lint.fixing.edits import Annotate, Edit, Replace
from scriptref.lint.rewrites.writing import Edits, annotation, assignments, code, rewrite
from scriptref.lint.sources import own_expressions
from scriptref.lint.values import NONE, is_writable, join
from scriptref.script.types import Type, parse_type


@rewrite
def annotate_parameter(fault: Fault, scope: Scope) -> Edits:
    """`def f(x, dim=-1)` becomes `def f(x, dim: int = -1)`. An annotation that can't be read is replaced."""
    parameter = parameter_at(scope, fault.node)
    if not parameter or parameter not in scope.definition.parameters:
        return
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
        given = parse_type(refused[2].replace("NoneType", "None"))
        seen = (
            given
            if re.fullmatch(r"(\W|Tensor|int|float|bool|str|List|Tuple|Dict|Optional)+", str(given))
            else None
        )
    if declared := declared_type(seen or held, parameter, scope):
        yield [Annotate(fault.source, parameter, annotation(fault.source, declared))]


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
        if starts and not is_empty(starts[0].value):
            found = join([found, NONE])
        if (
            not starts
            or not is_writable(found)
            or str(found) in ("List[Tensor]", "Dict[str, Tensor]", "None")
        ):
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
