"""Branches that a module never takes, and variables that only some branches set."""

import ast
import re
from itertools import pairwise

from scriptref.lint.evidence import Scope
from scriptref.lint.faults import Fault
from scriptref.lint.finding.causes import missing_attribute
from scriptref.lint.finding.standing_in import is_condition, variable_in
from scriptref.lint.fixing.edits import Edit, Insert, Replace
from scriptref.lint.rewrites.writing import (
    Edits,
    annotation,
    code,
    in_class,
    in_constructor,
    is_set_only_at_first,
    operand,
    owner,
    placeholder,
    rewrite,
    self_attribute,
)
from scriptref.lint.sources import UserFile, bound_names
from scriptref.lint.values import is_writable, join


def _choices(source: UserFile, node: ast.AST) -> list[tuple[ast.expr, bool]]:
    """The tests that lead to `node`, the nearest first, each with the outcome that does."""
    chain = list(source.outwards(node))
    return [
        (outer.test, inner is outer.body or (isinstance(outer, ast.If) and inner in outer.body))
        for inner, outer in pairwise(chain)
        if isinstance(outer, ast.If | ast.IfExp) and inner is not outer.test
    ]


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
    usable = [name for name in sorted(flags - declared - {"training"}) if is_set_only_at_first(source, name)]
    return [in_class(source, cls, f"{name}: Final[bool]") for name in usable] if cls else []


@rewrite
def skip_other_configuration(fault: Fault, scope: Scope) -> Edits:
    """A Final flag, or else a guard, hides a branch that uses what this configuration lacks."""
    source, absent = fault.source, missing_attribute(fault)
    if fault.node in scope.evidence.seen and not variable_in(fault.said):
        return
    choices = _choices(source, fault.node)
    is_none = re.search(r"'?NoneType'?", fault.said)
    nones = [
        each
        for each in ast.walk(fault.node)
        if is_none and self_attribute(each) and scope.value(each) is None
    ]
    if not (absent and fault.topic == "modules.missing-attribute") and not nones:
        return
    for test, _ in choices:
        yield _final_flags([test], scope)
    if absent:
        name = f'hasattr({code(source, absent.value)}, "{absent.attr}")'
        there, lacking = name, f"not {name}"
    else:
        called = [
            each
            for each in nones
            if getattr(source.parents[each], "func", None) is each
            or isinstance(source.parents[each], ast.BinOp)
        ]
        if not called:
            return
        there, lacking = (f"{ast.unparse(called[0])} is {word}None" for word in ("not ", ""))
    # Where the guard decides, Python would have failed on this line.
    for test, outcome in choices[:1]:
        text = operand(source, test) if isinstance(test, ast.BoolOp | ast.IfExp) else code(source, test)
        yield [Replace(source, test, f"{text} and {there}" if outcome else f"{text} or {lacking}")]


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
        any(each in scope.evidence.seen for each in ast.walk(fault.statement))
        and not isinstance(fault.node, ast.IfExp)
    ):
        return
    tests = [test for each in about for test, _ in _choices(source, each)]
    yield _final_flags([*tests, *filter(None, [getattr(fault.node, "test", None)])], scope)


@rewrite
def define_before_branch(fault: Fault, scope: Scope) -> Edits:
    """A variable that is first set inside a branch or a loop gets a value of its type before that."""
    source, function = fault.source, scope.definition.node
    name = variable_in(fault.said)
    if not name or not re.search("is not defined in|undefined value", fault.said):
        return
    nodes = [each for each in ast.walk(function) if isinstance(each, ast.Name) and each.id == name]
    stores = [each for each in nodes if isinstance(each.ctx, ast.Store)]
    found = join(scope.variable_types(name))
    if not stores or not is_writable(found) or not (first := placeholder(source, found)):
        return
    earliest = min(stores, key=lambda each: each.lineno)
    blocks = [each for each in source.outwards(earliest) if isinstance(each, ast.If | ast.For | ast.While)]
    for block in [each for each in blocks if function in source.outwards(each)][-1:]:
        declared = f": {annotation(source, found)}" if found.inner else ""
        yield [Insert(source, block, f"{name}{declared} = {first}")]


@rewrite
def decide_in_constructor(fault: Fault, scope: Scope) -> Edits:
    """`if self.act is not None:` on a function becomes a Final flag, since a function is no value to test."""
    source, cls = fault.source, owner(scope)
    if not cls or not re.search("(function|builtin) cannot be used as a value", fault.said):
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
