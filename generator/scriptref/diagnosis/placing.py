"""Find the user's line for a fault that comes with none, or with a library's."""

import ast
import traceback
from collections.abc import Iterable, Iterator

from torch import nn

from scriptref.diagnosis.faults import Fault, FaultStage
from scriptref.script.errors import CompilerError
from scriptref.usercode.construction import constructor_call
from scriptref.usercode.evidence import Evidence, Scope
from scriptref.usercode.outcomes import Parting
from scriptref.usercode.sources import UserFile, own_expressions
from scriptref.usercode.subjects import UserModel

Position = tuple[UserFile, ast.AST]


def home(subject: UserModel, method: str | None = None) -> Position:
    """Where the model or its method is defined. One that has no source of the user's gets an empty file."""
    model, sources = subject.model, subject.sources
    if found := sources.definition(getattr(model, method or subject.entry, model)):
        return found.source, found.node
    made = constructor_call(model, subject) if isinstance(model, nn.Module) else None
    nowhere = UserFile(subject.origin, [""])
    return made or sources.class_definition(type(model)) or (nowhere, nowhere.tree)


def nearest(subject: UserModel, lines: Iterable[tuple[str | None, int | None]]) -> Position | None:
    """The statement at the first of these lines that is the user's."""
    for file, line in lines:
        source = subject.sources.get(file or "")
        if source and (statement := source.statement_at(line or 0)):
            on_line = (each for each in ast.walk(statement) if getattr(each, "lineno", None) == line)
            return source, next(on_line, statement)
    return None


def where_raised(subject: UserModel, error: BaseException, method: str) -> Position:
    frames = traceback.extract_tb(error.__traceback__)[::-1]
    return nearest(subject, ((each.filename, each.lineno) for each in frames)) or home(subject, method)


def placed(stage: FaultStage, error: CompilerError, evidence: Evidence) -> Fault:
    """At the user's nearest line in an error about the untouched code, or else at the model's own."""
    subject = evidence.subject
    if found := nearest(subject, ((each.file, each.line) for each in error.places)):
        source, node = found
        function = source.around(node, ast.FunctionDef)
        scope = next((Scope(evidence, each) for each in evidence.called if each.node is function), None)
        return Fault(stage, source, node, error.message, scope, error=error)
    source, node = home(subject)
    if isinstance(node, ast.FunctionDef) and (named := error.cause("wrong_argument")):
        node = next((each for each in node.args.args if each.arg == named.name), node)
    return Fault(stage, source, node, error.message, error=error)


def where_changed(parting: Parting, evidence: Evidence) -> Position:
    """A statement that changes the state or the argument that differs, or else the method that was called."""
    subject, method = evidence.subject, parting.call.method
    if parting.part == "state":
        return next(changes_of_state(str(parting.name), evidence), home(subject, method))
    entry = subject.sources.definition(getattr(subject.model, method, subject.model))
    if entry and parting.part == "argument":
        name = argument_name(parting, subject)
        for each in ast.walk(entry.node):
            if isinstance(each, ast.stmt) and name in map(ast.unparse, _changed_in_place(each)):
                return entry.source, each
    return home(subject, method)


def argument_name(parting: Parting, subject: UserModel) -> str:
    entry = subject.sources.definition(getattr(subject.model, parting.call.method, subject.model))
    names = [each.arg for each in entry.parameters[bool(entry.self_name) :]] if entry else []
    if isinstance(parting.name, str):
        return parting.name
    return names[parting.name] if parting.name < len(names) else f"number {parting.name + 1}"


def changes_of_state(path: str, evidence: Evidence) -> Iterator[Position]:
    """The statements that Python ran, and that set or change an attribute with the name at a path's end."""
    name = path.rpartition(".")[2]
    for definition in evidence.called:
        for each in (each for each in ast.walk(definition.node) if isinstance(each, ast.stmt)):
            nodes = list(own_expressions(each))
            stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
            is_set = any(getattr(node, "attr", None) == name for node in (*stored, *_changed_in_place(each)))
            is_named = isinstance(each, ast.Expr) and any(
                getattr(node, "value", None) == name for node in nodes
            )
            if (is_set or is_named) and any(node in evidence.seen for node in nodes):
                yield definition.source, each


def _changed_in_place(statement: ast.stmt) -> Iterator[ast.expr]:
    """What a statement fills, or calls a method of only for the effect."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(target))) | ast.AugAssign(target):
            targets = [target]
        case ast.Assign(assigned) | ast.Delete(assigned):
            targets = [each for each in assigned if isinstance(each, ast.Subscript | ast.Attribute)]
        case _:
            return
    for each in targets:
        yield each
        while isinstance(each, ast.Subscript | ast.Attribute | ast.Call):
            yield (each := each.func if isinstance(each, ast.Call) else each.value)
