"""Branches that a module never takes."""

import ast
import re

from torch import nn

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.stand_ins import variable_in
from scriptref.diagnosis.topics import missing_attribute
from scriptref.rewrites.compiled_before import never_compiled
from scriptref.rewrites.editor.edits import (
    Edit,
    Insert,
    Replace,
)
from scriptref.rewrites.forks import for_compiler
from scriptref.rewrites.registry import ANY_TOPIC, SAFE, Mend, Mends, rewrite
from scriptref.rewrites.safety import (
    constant,
    family,
    is_settled,
    is_unused_attribute,
    later_stores,
    new_attribute,
    stores_during_calls,
)
from scriptref.rewrites.snippets import (
    code,
    in_constructor,
    operand,
)
from scriptref.rewrites.structure import (
    can_precede,
    choices_before,
    methods,
    near,
    operands,
    owner,
)
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import (
    is_condition,
    own_expressions,
    reads,
    self_attribute,
)

_NEVER_COMPILED = ("numpy", "scipy", "torch.utils.checkpoint", "torch.nn.parallel", "torch.distributed")
_SIGNS = {ast.Eq: "is", ast.NotEq: "is_not", ast.Gt: "above", ast.Lt: "below"}


def _surely_ran(fault: Fault, scope: Scope) -> bool:
    """What was seen is of all the modules of a class, so it may have run only in one of the others."""
    alike = [each for each in scope.evidence.subject.modules if type(each) is type(scope.module)]
    node = fault.node
    parts = own_expressions(node) if isinstance(node, ast.stmt) else ast.walk(node)
    ran = any(each in scope.evidence.seen for each in (*parts, *fault.source.outwards(node)))
    return ran and all(_settings(each) == _settings(alike[0]) for each in alike)


def _settings(module: object) -> dict[str, object]:
    return {key: each for key, each in vars(module).items() if type(each) in (bool, int, str, type(None))}


def _final_flags(tests: list[ast.expr], scope: Scope) -> Mend:
    """Declarations of the module's flags in these tests, which let the compiler decide them."""
    flags = {
        name
        for test in tests
        for each in ast.walk(test)
        if (name := self_attribute(each)) and type(scope.value(each)) is bool and name != "training"
    }
    running = {each.node for each in scope.evidence.called} | {scope.definition.node}
    usable = [
        name
        for name in sorted(flags)
        if not any(each.function in running for each in stores_during_calls(scope, name))
    ]
    edits = {name: edit for name in usable if (edit := constant(scope, name, "bool"))}
    names = " and ".join(f"`{name}`" for name in edits)
    assumes = f"no code gives {names} a tensor, and that no subclass or scripted model changes that"
    return Mend(list(edits.values()), assumes)


@rewrite(
    "modules.missing-attribute",
    "modules.none-submodule",
    "modules.none-attribute",
    "types.wrong-argument",
    "types.unreached-misuse",
)
def skip_other_configuration(fault: Fault, scope: Scope) -> Mends:
    """A Final flag, an assertion or a guard hides a branch that uses what this configuration lacks."""
    source, absent = fault.source, missing_attribute(fault)
    if _surely_ran(fault, scope) and not absent and not variable_in(fault.error):
        return
    choices = choices_before(source, fault.node)
    is_none = fault.has_found("None") or fault.cause("not_a_tensor")
    nones = [
        each
        for each in ast.walk(fault.node)
        if is_none and self_attribute(each) and scope.value(each) is None
    ]
    if not (absent and fault.topic == "modules.missing-attribute") and not nones:
        return
    for test, _ in choices:
        yield _final_flags([test], scope)
    called = [
        each
        for each in nones
        if getattr(source.parents[each], "func", None) is each
        or isinstance(source.parents[each], ast.BinOp | ast.Attribute)
        or (isinstance(indexed := source.parents[each], ast.Subscript) and indexed.value is each)
    ]
    if not (use := absent or next(iter(called), None)) or not choices:
        return
    there = f"{code(source, use)} is not None"
    if absent:
        there = f'hasattr({code(source, absent.value)}, "{absent.attr}")'
    # Python would fail on this line too. The compiler reads nothing after an assertion that can't hold.
    if can_precede(source, use):
        assumes = _can_be_tested(use, bool(absent), scope)
        check = f"assert {there}" if assumes else for_compiler(f"assert {there}")
        yield Mend([Insert(source, source.statement(use), check)], assumes)
    for test, outcome in [each for each in choices if _encloses(each[0], fault)][:1]:
        # What a caller asks for must not be passed over in silence.
        if {each.id for each in reads(test)} & scope.definition.local_names <= {"self"}:
            text = operand(source, test) if isinstance(test, ast.BoolOp | ast.IfExp) else code(source, test)
            lacking = f"not {there}" if absent else f"{code(source, use)} is None"
            edit = Replace(source, test, f"{text} and {there}" if outcome else f"{text} or {lacking}")
            yield Mend([edit], f"`{ast.unparse(use)}` is there whenever this branch is asked for")


def _can_be_tested(attribute: ast.AST, is_absent: bool, scope: Scope) -> str:
    """Scripted, `hasattr` is false for a property, and a function can't be compared with None."""
    written, parent = ast.unparse(attribute), scope.definition.source.parents[attribute]
    is_called = getattr(parent, "func", None) is attribute
    if not is_absent:
        return f"`{written}` is never a plain function" if is_called else SAFE
    # No property of a scripted module gives a module or a function, so a called one is rare.
    if is_called and not _may_be_a_property(written.rpartition(".")[2], scope):
        return SAFE
    return f"no subclass makes `{written}` a property"


def _may_be_a_property(name: str, scope: Scope) -> bool:
    members = (methods(cls) for _, cls in family(scope) if isinstance(cls, ast.ClassDef))
    return any(name in each and each[name].decorator_list for each in members)


def _encloses(test: ast.expr, fault: Fault) -> bool:
    return fault.source.parents[test] in fault.source.outwards(fault.node)


@rewrite(ANY_TOPIC)
def decide_branches(fault: Fault, scope: Scope) -> Mends:
    """Where branches on a module's flags disagree, or one can't be compiled, the flags become Final."""
    function, source = scope.definition.node, fault.source
    name = variable_in(fault.error)
    about = [fault.node]
    if name:
        about += [each for each in ast.walk(function) if isinstance(each, ast.Name) and each.id == name]
    elif fault.cause("returns_disagree"):
        about += [each for each in ast.walk(function) if isinstance(each, ast.Return)]
    elif isinstance(fault.node, ast.arg) or (
        _surely_ran(fault, scope) and not isinstance(fault.node, ast.IfExp)
    ):
        return
    tests = [test for each in about for test, _ in choices_before(source, each)]
    yield _final_flags([*tests, *filter(None, [getattr(fault.node, "test", None)])], scope)


@rewrite("functions.as-value", "types.condition")
def decide_in_constructor(fault: Fault, scope: Scope) -> Mends:
    """`if self.act is not None:` becomes a Final flag, since a function or a container has no truth."""
    source, cls = fault.source, owner(scope)
    is_container = isinstance(scope.value(fault.node), nn.Sequential | nn.ModuleList | nn.ModuleDict)
    if not cls or not (is_container or fault.has_found("function", "builtin")):
        return
    name = self_attribute(fault.node)
    stores = [each for each in source.attributes[name or ""] if isinstance(each.ctx, ast.Store)]
    if not name or later_stores(scope, name) or not any(cls in source.outwards(each) for each in stores):
        return
    flag = f"has_{name.strip('_')}"
    forms = {f"self.{name} is not None": f"self.{flag}", f"self.{name} is None": f"not self.{flag}"}
    tests = [each for each in ast.walk(cls) if isinstance(each, ast.Compare) and ast.unparse(each) in forms]
    tests = [
        each for each in tests if getattr(source.around(each, ast.FunctionDef), "name", "") != "__init__"
    ]
    edits: list[Edit] = [Replace(source, each, forms[ast.unparse(each)]) for each in tests]
    setting = f"self.{name} is not None"
    if is_condition(scope.definition.source, fault.node):
        edits, setting = [Replace(source, fault.node, f"self.{flag}")], f"bool(self.{name})"
    if edits:
        yield from _with_flag(scope, cls, flag, setting, name, edits)


def _with_flag(
    scope: Scope, cls: ast.ClassDef, flag: str, value: str, origin: str, edits: list[Edit]
) -> Mends:
    if is_unused_attribute(scope, flag) and (declared := constant(scope, flag, "bool")):
        setting = in_constructor(scope.definition.source, cls, f"self.{flag} = {value}")
        yield Mend([declared, setting, *edits], new_attribute(flag, f"self.{origin}"))


@rewrite(ANY_TOPIC)
def decide_setting(fault: Fault, scope: Scope) -> Mends:
    """`if self.mode == "max":` becomes a Final flag, where another setting's code can't be compiled."""
    source, cls = fault.source, owner(scope)
    if not cls:
        return
    tests = [] if _surely_ran(fault, scope) else [test for test, _ in choices_before(source, fault.node)]
    if fault.topic in ("types.isinstance", "modules.empty-list-attribute"):
        tests += [each for each in near(fault) if is_condition(scope.definition.source, each)]
    if isinstance(fault.node, ast.Compare):
        tests.append(fault.node)
    for test in (part for each in tests for part in operands(each)):
        attribute, flag = _setting(test, scope)
        if attribute and is_settled(scope, attribute):
            outcome = code(source, test)
            if self_attribute(test) or outcome.startswith("len("):
                outcome = f"bool({outcome})"
            yield from _with_flag(
                scope, cls, flag, outcome, attribute, [Replace(source, test, f"self.{flag}")]
            )


def _setting(test: ast.expr, scope: Scope) -> tuple[str | None, str]:
    """The attribute that a test is about, and a name for its outcome."""
    match test:
        case ast.Compare(subject, [sign], [ast.Constant(value)]) if type(sign) in _SIGNS:
            name = f"{self_attribute(subject)}_{_SIGNS[type(sign)]}_{value!s}"
        case ast.Call(ast.Name("isinstance"), [subject, ast.Name(kind) | ast.Attribute(attr=kind)]):
            name = f"{self_attribute(subject)}_is_{kind}"
        case ast.Call(ast.Name("len"), [subject]) | subject:
            name = f"has_{self_attribute(subject)}"
    is_setting = type(scope.value(subject)) in (str, int, float, list, tuple)
    return self_attribute(subject) if is_setting else None, re.sub(r"[\W_]+", "_", name.lower()).strip("_")


@rewrite(ANY_TOPIC)
def leave_setting_to_python(fault: Fault, scope: Scope) -> Mends:
    """A call that only another setting makes, such as `checkpoint`, raises an error when it is scripted."""
    source = fault.source
    calls = (each for each in near(fault) if isinstance(each, ast.Call) and _is_python_only(each.func, scope))
    if not (call := next(calls, None)) or _surely_ran(fault, scope) or not can_precede(source, call):
        return
    for test, outcome in choices_before(source, call):
        parts = (
            test.values if outcome and isinstance(test, ast.BoolOp) and type(test.op) is ast.And else [test]
        )
        if any(_rules_out(each, outcome, scope) for each in parts):
            check = f'assert not torch.jit.is_scripting(), "`{ast.unparse(call.func)}` runs only in Python"'
            assumes = _stand_in_doubt(call, scope)
            yield Mend([Insert(source, source.statement(call), check)], assumes, roundabout=True)
            return


def _stand_in_doubt(call: ast.Call, scope: Scope) -> str:
    """Other code may replace the callee before scripting. No compiled one takes a module or a function."""
    if never_compiled(scope) or any(callable(scope.value(each)) for each in call.args):
        return SAFE
    return f"no code replaces `{ast.unparse(call.func)}` with a function that compiles"


def _is_python_only(callee: ast.expr, scope: Scope) -> bool:
    value = scope.value(callee)
    package = str(getattr(value, "__module__", None) or type(value).__module__)
    return package.startswith(_NEVER_COMPILED) and all(each.id != "self" for each in reads(callee))


def _rules_out(test: ast.expr, outcome: bool, scope: Scope) -> bool:
    """Whether a setting, which nothing is seen to change, keeps a test from having this outcome."""
    match test:
        case ast.Compare(setting, [ast.Eq()], [ast.Constant(value)]):
            pass
        case ast.Call(ast.Name("len"), [setting]) | setting:
            value = None
    name, held = self_attribute(setting), scope.value(setting)
    if not name or type(held) not in (str, int, bool, list, tuple) or not is_settled(scope, name):
        return False
    return bool(held == value if isinstance(test, ast.Compare) else held) != outcome
