"""Annotations, from the types that were seen. Python ignores them, but scripted callers are held to them."""

import ast
import re
from collections.abc import Iterator

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.parameters import declared_type, may_be_tensor, mistyped, refused_argument
from scriptref.diagnosis.stand_ins import is_empty, parameter_at, variable_in
from scriptref.rewrites.editor.edits import Annotate, Edit, Replace
from scriptref.rewrites.registry import ANY_TOPIC, SAFE, Mend, Mends, rewrite
from scriptref.rewrites.safety import same_in_every_configuration
from scriptref.rewrites.snippets import annotation, code
from scriptref.rewrites.structure import assignments, can_precede, choices_before
from scriptref.script.types import Type, parse_type
from scriptref.usercode.evidence import UNKNOWN, Scope
from scriptref.usercode.proofs import proven
from scriptref.usercode.sources import UserFunction, bound_names, own_expressions, reads
from scriptref.usercode.value_types import INT, NONE, TENSOR, is_writable, join

_INFERRED = ("List[Tensor]", "Dict[str, Tensor]", "None")
_OPTIONAL_TENSOR = Type("Optional", (TENSOR,))
_HARMLESS_DECORATORS = re.compile(r"staticmethod|torch\.(no_grad|jit\.export)(\(\))?")
_NAMES_OF_TENSORS = re.compile(
    r"mask|bias|embed|hidden|state|context|label|target|cache|memory|query|feat|input|noise|residual|skip|cond"
    r"|(^|_)(pos|emb|[xyzhc]|[qkv]|kv|key|value|ids)s?\d?($|_)"
)
_NAMES_OF_OTHERS = re.compile(
    r"scale|alpha|beta|gamma|gain|eps|temperature|rate|ratio|factor|prob|thresh|size|shape|dim|axis|steps"
    r"|(^|_)(num|n|p|len|length|mode|name|dtype|device|config|args|fn)($|_)"
)
_TAKE_SIZES = ("view", "reshape", "expand", "zeros", "ones", "empty", "rand", "randn", "new_zeros")
_VARIABLE_TOPICS = (
    *("types.empty-list", "types.empty-dict", "types.none-then-value", "types.branches-disagree"),
    *("types.mixed-list", "types.wrong-argument", "types.variable-changes-type"),
)


def _said_type(text: str) -> Type | None:
    """A type from the compiler's message, if it is made of the built-in ones."""
    is_plain = re.fullmatch(r"(\W|Tensor|int|float|bool|str|None|List|Tuple|Dict|Optional)+", text)
    return parse_type(text) if is_plain else None


@rewrite(
    *("types.unannotated-parameter", "types.default-value", "types.none-default", "types.any"),
    *(
        "types.default-of-another-type",
        "types.bare-container",
        "types.unsupported-annotation",
        "libraries.variable",
    ),
)
def annotate_parameter(fault: Fault, scope: Scope) -> Mends:
    """`def f(x, dim=-1)` becomes `def f(x, dim: int = -1)`. An annotation that can't be read is replaced."""
    source, definition, parameter = fault.source, scope.definition, parameter_at(scope, fault.node)
    if not parameter or parameter not in definition.parameters:
        return
    if any(each.topic == "functions.as-value" for each in mistyped(scope)):
        return  # A function that is handed a function has to be written anew.
    seen = next((each.type for each in mistyped(scope) if each.parameter is parameter), None)
    default = definition.default(parameter)
    held = join(scope.seen(parameter).types | (scope.seen(default).types if default else set()))
    if parameter.annotation and not seen and default and scope.value(default) is None:
        if fault.cause("wrong_default"):
            widened = f"Optional[{code(source, parameter.annotation)}]"
            yield Mend([Annotate(source, parameter, widened)], _decorated(definition))
        if held == NONE:
            return
    if (refused := refused_argument(fault)) and not scope.seen(parameter).times:
        seen = _said_type(refused.found)
    declared = declared_type(seen or held, parameter, scope)
    if not declared or (parameter.annotation and _would_narrow(parameter.annotation, declared)):
        return
    is_guess = (seen or held) == NONE and declared == _OPTIONAL_TENSOR and not parameter.annotation
    if is_guess and not _is_for_a_tensor(parameter.arg, scope):
        return
    given = list(_arguments_for(parameter, scope))
    if declared.required != TENSOR and any(each and "Tensor" in each for each in given):
        return
    assumes = _decorated(definition) or _other_callers(parameter, declared, given, scope)
    yield Mend([Annotate(source, parameter, annotation(source, declared))], assumes)


def _would_narrow(written: ast.expr, declared: Type) -> bool:
    """Whether a true annotation, such as `Tuple[Tensor, ...]`, would get this configuration's length."""
    return declared.required.name == "Tuple" and bool(
        re.search(r"\.\.\.|(?i:tuple)(?!\[)|Sequence", ast.unparse(written))
    )


def _decorated(definition: UserFunction) -> str:
    written = map(ast.unparse, definition.node.decorator_list)
    unknown = next((each for each in written if not _HARMLESS_DECORATORS.fullmatch(each)), None)
    return f"`@{unknown}` doesn't act on annotations" if unknown else SAFE


def _is_for_a_tensor(name: str, scope: Scope) -> bool:
    """Of a parameter that was only ever None. Arithmetic alone would suit a number as well."""
    parents = scope.definition.source.parents
    uses = [parents[each] for each in reads(scope.definition.node) if each.id == name]
    if TENSOR in scope.variable_types(name) or any(isinstance(each, ast.Attribute) for each in uses):
        return True
    if _NAMES_OF_TENSORS.search(name):
        return True
    is_computed_with = any(
        isinstance(each, ast.BinOp | ast.AugAssign | ast.IfExp | ast.BoolOp) for each in uses
    )
    return not is_computed_with and not _NAMES_OF_OTHERS.search(name)


def _arguments_for(parameter: ast.arg, scope: Scope) -> Iterator[frozenset[str] | None]:
    """For each use of the function in the project, the argument's proven kinds. None if it is no call."""
    definition, evidence = scope.definition, scope.evidence
    names = [each.arg for each in definition.parameters[bool(definition.self_name) :]]
    if definition.node.name in ("forward", "__call__") or parameter.arg not in names:
        yield None
        return
    for use in evidence.project.mentions(definition.node.name):
        call = use.source.parents[use.node]
        if isinstance(use.node, ast.FunctionDef | ast.alias):
            continue
        if not isinstance(call, ast.Call) or call.func is not use.node or not use.function:
            yield None
            continue
        given = dict(zip(names, call.args, strict=False)) | {
            str(each.arg): each.value for each in call.keywords
        }
        if "None" in given or any(isinstance(each, ast.Starred) for each in call.args):
            yield None
        elif argument := given.get(parameter.arg):
            caller = Scope(evidence, UserFunction(use.source, use.function, definition.function))
            is_bare = any(
                each.arg == ast.unparse(argument) and not each.annotation
                for each in caller.definition.parameters
            )
            is_tensor = (
                is_bare and not caller.seen(argument).times and getattr(use.function, "name", "") == "forward"
            )
            yield frozenset({"Tensor"}) if is_tensor else proven(argument, caller)


def _other_callers(
    parameter: ast.arg, declared: Type, given: list[frozenset[str] | None], scope: Scope
) -> str:
    """A function that compiles with a tensor there may have scripted callers that pass one."""
    definition, name = scope.definition, parameter.arg
    defaults = (definition.default(each) for each in definition.parameters if not each.annotation)
    values = [scope.value(each) for each in defaults if each]
    never_compiled = any(type(each) in (bool, int, float, str, tuple) for each in values)
    if parameter.annotation and declared != _OPTIONAL_TENSOR and declared != TENSOR:
        return f"every caller passes {declared} for `{name}`"
    if never_compiled or declared == TENSOR or not may_be_tensor(name, scope):
        return SAFE
    if declared == INT and _is_always_a_size(name, scope):
        return SAFE
    if declared == _OPTIONAL_TENSOR:
        unchecked = [
            each for each in reads(definition.node) if each.id == name and not _is_checked(each, scope)
        ]
        return f"no other configuration scripts now with a tensor for `{name}`" if unchecked else SAFE
    is_private = definition.node.name.startswith("_")
    if is_private and all(kinds and kinds.isdisjoint({"Tensor", "unknown"}) for kinds in given):
        return SAFE
    return f"no scripted caller passes a tensor for `{name}`"


def _is_always_a_size(name: str, scope: Scope) -> bool:
    """Then only a tensor of one integer worked there, and a scripted caller's is converted at the call."""
    source, definition = scope.definition.source, scope.definition
    for read in (each for each in reads(definition.node) if each.id == name):
        holder = source.parents[read]
        holder = source.parents[holder] if isinstance(holder, ast.Tuple | ast.List) else holder
        is_size = isinstance(holder, ast.Slice) or (
            isinstance(holder, ast.Call) and getattr(holder.func, "attr", "") in _TAKE_SIZES
        )
        if is_size and can_precede(source, read) and not choices_before(source, read):
            return len(definition.bindings[name]) == 1
    return False


def _is_checked(read: ast.Name, scope: Scope) -> bool:
    """Whether the compiler has judged this use of an Optional, or a test of it stands before."""
    source = scope.definition.source
    tests = [test for test, _ in choices_before(source, read)] + [source.parents[read]]
    if any(re.search(rf"\b{read.id} is (not )?None", ast.unparse(each)) for each in tests):
        return True
    return (read in scope.evidence.seen and not isinstance(source.statement(read), ast.Return)) or (
        read in scope.evidence.seen and isinstance(source.parents[read], ast.Call | ast.keyword)
    )


@rewrite("types.wrong-argument")
def allow_none(fault: Fault, scope: Scope) -> Mends:
    """A parameter that is declared `float`, and is given None, becomes `Optional[float]`."""
    refused = fault.cause("wrong_argument")
    if refused and refused.found == "None" and isinstance(fault.node, ast.Call):
        for callee in scope.callees(fault.node):
            for each in callee.parameters:
                if each.arg == refused.name and each.annotation and NONE in scope.seen(each).types:
                    widened = Annotate(
                        callee.source, each, f"Optional[{code(callee.source, each.annotation)}]"
                    )
                    yield Mend([widened], f"`{callee.name}` is meant to take None for `{each.arg}`")


@rewrite(*_VARIABLE_TOPICS)
def annotate_variable(fault: Fault, scope: Scope) -> Mends:
    """`sizes = []` becomes `sizes: List[int] = []`, and `last = None` becomes Optional."""
    source, named = fault.source, variable_in(fault.error)
    used = [each.id for each in own_expressions(fault.statement) if isinstance(each, ast.Name)]
    for name in [named] if named else dict.fromkeys(used):
        found = join(scope.variable_types(name))
        starts = [
            each
            for each in assignments(scope.definition.node, name)
            if is_empty(each.value) or (named and ast.unparse(each.value) == "None")
        ]
        if (
            (item := fault.cause("wrong_item"))
            and not is_writable(found)
            and (inner := _said_type(item.found))
        ):
            found = Type("List", (inner,))
        if (given := fault.cause("variable_retyped")) and given.wanted == "None" and found == NONE:
            found = _said_type(given.found) or NONE
        if starts and not is_empty(starts[0].value):
            found = join([found, NONE])
        if not starts or not is_writable(found) or str(found) in _INFERRED:
            continue
        # The compiler takes an annotation only at the top of a function, or on a variable that is new there.
        written = annotation(source, found)
        edits: list[Edit] = [
            Replace(source, each.value, f"torch.jit.annotate({written}, {ast.unparse(each.value)})")
            for each in starts[1:]
            if is_empty(each.value)
        ]
        yield Mend([Annotate(source, starts[0], written), *edits], _same_type(fault, scope, name))


def _same_type(fault: Fault, scope: Scope, name: str) -> str:
    """A list that gets a number from an attribute may get a tensor in another configuration."""
    held = (scope.value(each) for each in own_expressions(fault.statement) if isinstance(each, ast.Attribute))
    if fault.cause("wrong_item") and any(each is not UNKNOWN and not callable(each) for each in held):
        return f"`{name}` holds the same type in every configuration"
    return same_in_every_configuration(scope, fault.node, about=name)


@rewrite(*_VARIABLE_TOPICS)
def split_assignment(fault: Fault, scope: Scope) -> Mends:
    """`losses, scores = [], []` becomes two lines, so that `scores` can have its annotation."""
    source, named = fault.source, variable_in(fault.error)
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
                    edit = Replace(source, node, "\n".join(lines))
                    yield Mend([edit], _same_type(fault, scope, next(iter(declared))))


@rewrite(
    "types.returns-disagree",
    "types.return-annotation",
    "types.unsupported-annotation",
    "types.bare-container",
)
def annotate_result(fault: Fault, scope: Scope) -> Mends:
    """Returns of two types get a Union or an Optional, and a wrong return type is corrected."""
    source, function = fault.source, scope.definition.node
    returned = [each.value for each in ast.walk(function) if isinstance(each, ast.Return) and each.value]
    if two := fault.cause("returns_disagree", "wrong_return"):
        types = [each for each in map(_said_union, (two.wanted, two.found)) if each]
        members = [member for each in types for member in (each.inner if each.name == "Union" else [each])]
        if len(types) < 2:
            return
        if function.returns and len(returned) == 1:
            members = members[-1:]
        optional = NONE in members and len(members) == 2
        found = join(members) if optional or len(members) == 1 else Type("Union", tuple(members))
    elif function.returns and function.returns in source.outwards(fault.node):
        found = join(map(scope.type, returned))
    else:
        return
    if not is_writable(found) or (function.returns and _would_narrow(function.returns, found)):
        return
    assumes = _decorated(scope.definition) or same_in_every_configuration(scope, *returned)
    if function.returns:
        assumes = f"`{scope.definition.name}` returns {found} in every configuration"
    yield Mend([Annotate(source, function, annotation(source, found))], assumes)


def _said_union(text: str) -> Type | None:
    return parse_type(text) if _said_type(text.replace("Union", "Tuple")) else None


@rewrite(ANY_TOPIC)
def annotate_once(fault: Fault, scope: Scope) -> Mends:
    """An annotation goes, where it repeats that of an outer block or stands on an attribute."""
    source, statement = fault.source, fault.statement
    if isinstance(statement, ast.AnnAssign) and fault.cause("repeated_annotation"):
        target = code(source, statement.target)
        edits = [
            Replace(source, each, f"{target} = {code(source, each.value)}")
            for each in ast.walk(scope.definition.node)
            if isinstance(each, ast.AnnAssign)
            and each.value
            and each.lineno >= statement.lineno
            and code(source, each.target) == target
        ]
        yield Mend(edits, SAFE)
