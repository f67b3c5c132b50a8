"""Branches that a module never takes."""

import ast
import re
from itertools import pairwise

from torch import nn

from scriptref.diagnosis.faults import Fault
from scriptref.diagnosis.stand_ins import is_condition, variable_in
from scriptref.diagnosis.topics import missing_attribute
from scriptref.rewrites.editor.edits import Edit, Insert, Replace
from scriptref.rewrites.snippets import (
    Edits,
    can_precede,
    code,
    in_class,
    in_constructor,
    is_set_only_at_first,
    is_settled_by,
    methods,
    near,
    operand,
    owner,
    rewrite,
    self_attribute,
    siblings,
)
from scriptref.usercode.evidence import Scope
from scriptref.usercode.sources import UserFile, bound_names, own_expressions, reads

_SIGNS = {ast.Eq: "is", ast.NotEq: "is_not", ast.Gt: "above", ast.Lt: "below"}


def choices_before(source: UserFile, node: ast.AST) -> list[tuple[ast.expr, bool]]:
    """The tests that lead to `node`, the nearest first, each with the outcome that does."""
    choices, exits = [], []
    for inner, outer in pairwise(source.outwards(node)):
        if isinstance(inner, ast.stmt):
            block = siblings(source, inner)
            earlier = (each for each in block[: block.index(inner)][::-1] if isinstance(each, ast.If))
            exits += [(each.test, False) for each in earlier if isinstance(each.body[-1], ast.Return)]
        if isinstance(outer, ast.If | ast.IfExp) and inner is not outer.test:
            is_taken = inner is outer.body or (isinstance(outer, ast.If) and inner in outer.body)
            choices.append((outer.test, is_taken))
        if isinstance(outer, ast.FunctionDef):
            break
    return choices + exits


def _surely_ran(fault: Fault, scope: Scope) -> bool:
    """What was seen is of all the modules of a class, so it may have run only in one of the others."""
    alike = [each for each in scope.evidence.subject.modules if type(each) is type(scope.module)]
    node = fault.node
    parts = own_expressions(node) if isinstance(node, ast.stmt) else ast.walk(node)
    ran = any(each in scope.evidence.seen for each in (*parts, *fault.source.outwards(node)))
    return ran and all(_settings(each) == _settings(alike[0]) for each in alike)


def _settings(module: object) -> dict[str, object]:
    return {key: each for key, each in vars(module).items() if type(each) in (bool, int, str, type(None))}


def _final_flags(tests: list[ast.expr], scope: Scope) -> list[Edit]:
    """Declarations of the module's flags in these tests, which let the compiler decide them."""
    source, cls = scope.definition.source, owner(scope)
    flags = {
        name
        for test in tests
        for each in ast.walk(test)
        if (name := self_attribute(each)) and type(scope.value(each)) is bool
    }
    declared = (
        set().union(*(bound_names(each) for each in cls.body if isinstance(each, ast.AnnAssign)))
        if cls
        else set()
    )
    running = {each.node for each in scope.evidence.called} | {scope.definition.node}
    changing = {
        name
        for name in flags
        for each in source.attributes[name]
        if not isinstance(each.ctx, ast.Load) and source.around(each, ast.FunctionDef) in running
    }
    usable = sorted(flags - declared - changing - {"training"})
    return [in_class(source, cls, f"{name}: Final[bool]") for name in usable] if cls else []


@rewrite
def skip_other_configuration(fault: Fault, scope: Scope) -> Edits:
    """A Final flag, an assertion or a guard hides a branch that uses what this configuration lacks."""
    source, absent = fault.source, missing_attribute(fault)
    if _surely_ran(fault, scope) and not absent and not variable_in(fault.said):
        return
    choices = choices_before(source, fault.node)
    is_none = re.search("NoneType|on a non-tensor type", fault.said)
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
        yield [Insert(source, source.statement(use), f"assert {there}")]
    for test, outcome in [each for each in choices if _encloses(each[0], fault)][:1]:
        # What a caller asks for must not be passed over in silence.
        if {each.id for each in reads(test)} & scope.definition.local_names <= {"self"}:
            text = operand(source, test) if isinstance(test, ast.BoolOp | ast.IfExp) else code(source, test)
            lacking = f"not {there}" if absent else f"{code(source, use)} is None"
            yield [Replace(source, test, f"{text} and {there}" if outcome else f"{text} or {lacking}")]


def _encloses(test: ast.expr, fault: Fault) -> bool:
    return fault.source.parents[test] in fault.source.outwards(fault.node)


@rewrite
def decide_branches(fault: Fault, scope: Scope) -> Edits:
    """Where branches on a module's flags disagree, or one can't be compiled, the flags become Final."""
    function, source = scope.definition.node, fault.source
    name = variable_in(fault.said)
    about = [fault.node]
    if name:
        about += [each for each in ast.walk(function) if isinstance(each, ast.Name) and each.id == name]
    elif "return statement" in fault.said:
        about += [each for each in ast.walk(function) if isinstance(each, ast.Return)]
    elif isinstance(fault.node, ast.arg) or (
        _surely_ran(fault, scope) and not isinstance(fault.node, ast.IfExp)
    ):
        return
    tests = [test for each in about for test, _ in choices_before(source, each)]
    yield _final_flags([*tests, *filter(None, [getattr(fault.node, "test", None)])], scope)


@rewrite
def decide_in_constructor(fault: Fault, scope: Scope) -> Edits:
    """`if self.act is not None:` becomes a Final flag, since a function or a container has no truth."""
    source, cls = fault.source, owner(scope)
    is_container = isinstance(scope.value(fault.node), nn.Sequential | nn.ModuleList | nn.ModuleDict)
    if not cls or not (is_container or re.search("(function|builtin) cannot be used as a value", fault.said)):
        return
    name = self_attribute(fault.node)
    stores = [each for each in source.attributes[name or ""] if isinstance(each.ctx, ast.Store)]
    if (
        not name
        or not is_set_only_at_first(source, name)
        or not any(cls in source.outwards(each) for each in stores)
    ):
        return
    flag = f"has_{name.strip('_')}"
    forms = {f"self.{name} is not None": f"self.{flag}", f"self.{name} is None": f"not self.{flag}"}
    tests = [each for each in ast.walk(cls) if isinstance(each, ast.Compare) and ast.unparse(each) in forms]
    tests = [
        each for each in tests if getattr(source.around(each, ast.FunctionDef), "name", "") != "__init__"
    ]
    edits: list[Edit] = [Replace(source, each, forms[ast.unparse(each)]) for each in tests]
    setting = f"self.{name} is not None"
    if is_condition(fault.node, scope):
        edits, setting = [Replace(source, fault.node, f"self.{flag}")], f"bool(self.{name})"
    if edits and not source.attributes[flag]:
        yield [
            in_class(source, cls, f"{flag}: Final[bool]"),
            in_constructor(source, cls, f"self.{flag} = {setting}"),
            *edits,
        ]


@rewrite
def decide_setting(fault: Fault, scope: Scope) -> Edits:
    """`if self.mode == "max":` becomes a Final flag, where another setting's code can't be compiled."""
    source, cls = fault.source, owner(scope)
    if not cls or not (constructor := methods(cls).get("__init__")):
        return
    tests = [] if _surely_ran(fault, scope) else [test for test, _ in choices_before(source, fault.node)]
    if fault.topic in ("types.isinstance", "modules.empty-list-attribute"):
        tests += [each for each in near(fault) if is_condition(each, scope)]
    if isinstance(fault.node, ast.Compare):
        tests.append(fault.node)
    for test in (part for each in tests for part in _parts(each)):
        attribute, flag = _setting(test, scope)
        if not attribute or hasattr(scope.module, flag) or source.attributes[flag]:
            continue
        if is_settled_by(source, constructor, attribute) and _is_only_tested(source, attribute):
            outcome = code(source, test)
            if self_attribute(test) or outcome.startswith("len("):
                outcome = f"bool({outcome})"
            yield [
                in_class(source, cls, f"{flag}: Final[bool]"),
                in_constructor(source, cls, f"self.{flag} = {outcome}"),
                Replace(source, test, f"self.{flag}"),
            ]


def _parts(test: ast.expr) -> list[ast.expr]:
    match test:
        case ast.BoolOp(_, values):
            return [part for each in values for part in _parts(each)]
        case ast.UnaryOp(ast.Not(), inner):
            return _parts(inner)
    return [test]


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


def _is_only_tested(source: UserFile, name: str) -> bool:
    """A list may be changed through its methods, with no assignment."""
    return not any(isinstance(source.parents[each], ast.Attribute) for each in source.attributes[name])
