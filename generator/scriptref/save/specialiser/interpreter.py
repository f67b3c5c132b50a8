"""Run a function's statements one by one, so that a branch or a loop on a symbol can be kept.

Python runs each simple statement and each expression itself.
"""

import ast
import builtins
import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from types import CellType, CodeType
from typing import Any

from scriptref.backend.compiler_state import replaced
from scriptref.save.specialiser import sequences
from scriptref.save.specialiser.branching import fork
from scriptref.save.specialiser.exits import STOPPED, with_exits_as_flags
from scriptref.save.specialiser.lessons import Site, StartOver
from scriptref.save.specialiser.lifts import Lifts
from scriptref.save.specialiser.looping import repeat
from scriptref.save.specialiser.program import SourceLine
from scriptref.save.specialiser.scopes import Locals
from scriptref.save.specialiser.symbols import Symbol, negated
from scriptref.save.specialiser.tape import ENTRANCE
from scriptref.save.specialiser.translating import JUMPS, can_be_interpreted, own_nodes

_VALUE = "·value"
_PRINTING = ("logging", "warnings", "_warnings", "pprint")
_MOST_UNROLLED = 12
"""A longer `range` that the inputs can break out of becomes a loop of the file."""
_MOST_IMAGINED = 20_000
"""Rounds of a `while` on a way that the example doesn't take, which its values may never end."""


@dataclass(slots=True)
class _Rounds:
    """The rounds that a loop has left. Two ways through a branch may each go on with them."""

    loop: ast.For | ast.While
    items: Iterator[Any] | None = None
    seen: list[Any] = field(default_factory=list)
    index: int = 0
    is_long: bool = True


class _EndOfRound:
    """Where `continue` leads."""


_Todo = tuple[ast.stmt | _Rounds | _EndOfRound, ...]
_Exit = tuple[Any, ...] | None
"""How statements were left, such as `("return", value)`. None if they ran to their end."""


@cache
def _compiled(node: Any, file: str, as_target: bool = False) -> CodeType:
    if as_target:
        node = ast.copy_location(ast.Assign([node], ast.Name(_VALUE, ast.Load())), node)
    if isinstance(node, ast.AnnAssign):
        node = ast.copy_location(ast.Assign([node.target], node.value) if node.value else ast.Pass(), node)
    tree = ast.Expression(node) if isinstance(node, ast.expr) else ast.Module([node], [])
    return compile(
        ast.fix_missing_locations(tree),
        file,
        "eval" if isinstance(node, ast.expr) else "exec",
        dont_inherit=True,
    )


@cache
def _jumps(statement: ast.stmt) -> frozenset[type]:
    """The kinds of jump that lead out of it."""
    statement = ast.With([], [statement])
    returns = {type(each) for each in own_nodes(statement)} & {ast.Return}
    return frozenset(returns | {type(each) for each in own_nodes(statement, (ast.For, ast.While))} & {*JUMPS})


@cache
def _shared_names(function: ast.AST) -> frozenset[str]:
    declarations = (each for each in own_nodes(function) if isinstance(each, ast.Global | ast.Nonlocal))
    return frozenset(name for each in declarations for name in each.names)


def _meeting_point(jumps: frozenset[type], todo: _Todo) -> int:
    """Both ways through a branch go on as far as a jump can lead, its own or one in what they go on with."""
    kind = None if ast.Return in jumps else _Rounds if ast.Break in jumps else _EndOfRound
    end = next((n + 1 for n, each in enumerate(todo) if type(each) is kind), len(todo)) if jumps else 0
    shared = (each.loop if isinstance(each, _Rounds) else each for each in todo[:end])
    later = jumps.union(*(_jumps(each) for each in shared if isinstance(each, ast.stmt)))
    return end if later == jumps else _meeting_point(later, todo)


def interpret(
    lifts: Lifts,
    file: str,
    function: Any,
    given: Mapping[str, Any],
    outer: dict[str, Any],
    cells: Mapping[str, CellType],
) -> Any:
    """One call. `given` has the arguments, and `outer` and `cells` the other names that it sees."""
    scope = Locals(outer, cells, _shared_names(function), lifts.tape.lessons)
    scope.update({name: value for name, value in given.items() if name not in cells} | {ENTRANCE: None})
    body = (
        [ast.copy_location(ast.Return(function.body), function.body)]
        if isinstance(function, ast.Lambda)
        else function.body
    )
    tape = lifts.tape
    with (
        lifts.flow.reaching(scope),
        replaced(tape, "statement", tape.statement),
        replaced(tape, "is_checking", False),
    ):
        exit = _Activation(lifts, file, scope).run((*body, _FALLING_OFF))
    assert exit
    return exit[1]


_FALLING_OFF = ast.Return(None, lineno=0, col_offset=0)


@dataclass(frozen=True, slots=True)
class _Activation:
    lifts: Lifts
    file: str
    scope: Locals

    def value(self, node: Any) -> Any:
        return eval(_compiled(node, self.file), self.scope)

    def assign(self, target: ast.expr, value: Any) -> None:
        self.scope[_VALUE] = value
        try:
            exec(_compiled(target, self.file, True), self.scope)
        finally:
            del self.scope[_VALUE]

    def site(self, node: ast.stmt) -> Site:
        return self.file, node.lineno, node.col_offset

    def run(self, todo: _Todo) -> _Exit:
        while todo:
            first, todo, exit = todo[0], todo[1:], None
            if isinstance(first, _EndOfRound):
                continue
            if number := (first.loop if isinstance(first, _Rounds) else first).lineno:
                self.lifts.tape.statement = SourceLine(self.file, number)
            match first:
                case _Rounds():
                    todo = (*self._next_round(first), *todo)
                case ast.If():
                    exit, todo = self._if(first, todo)
                case ast.For():
                    todo = (*self._for(first), *todo)
                case ast.While():
                    todo = (_Rounds(first), *todo)
                case ast.Return(value):
                    exit = "return", self.value(value) if value else None
                case ast.Break() | ast.Continue():
                    exit = (type(first).__name__,)
                case ast.With():
                    exit = self._with(first)
                case ast.Try():
                    exit = self._try(first)
                case _:
                    self._simple(first)
            if exit:
                kind = {"Break": _Rounds, "Continue": _EndOfRound}.get(exit[0])
                place = next((n for n, each in enumerate(todo) if type(each) is kind), None)
                if place is None:
                    return exit
                todo = todo[place + 1 :]
        return None

    def _simple(self, statement: ast.stmt) -> None:
        tape = self.lifts.tape
        match statement:
            case ast.Global() | ast.Nonlocal():
                pass
            case ast.Assert(test):
                self._check(test, True)
            case ast.FunctionDef() if can_be_interpreted(statement):
                self._define(statement)
            case _ if isinstance(statement, ast.Raise) or self._prints(statement):
                with replaced(tape, "muted", self.scope):
                    self.value(statement)
            case _:
                self.value(statement)

    def _prints(self, statement: ast.stmt) -> bool:
        """Whether a translated statement is a call that only prints, warns, logs or makes an exception."""
        names = (each.attr for each in ast.walk(statement) if isinstance(each, ast.Attribute))
        if any(name == "pop" or (name.endswith("_") and not name.startswith("_")) for name in names):
            return False
        match getattr(statement, "value", None) if isinstance(statement, ast.Expr | ast.Assign) else None:
            case ast.Call(ast.Call(args=[callee])) if _is_dotted(callee):
                if isinstance(statement, ast.Assign):
                    found = vars(builtins).get(getattr(callee, "id", ""))
                    return isinstance(found, type) and issubclass(found, Exception)
                found = self.value(callee)
                is_logger = isinstance(getattr(found, "__self__", None), logging.Logger)
                return is_logger or found is print or getattr(found, "__module__", None) in _PRINTING
        return False

    def _check(self, test: ast.expr, wanted: bool) -> None:
        tape = self.lifts.tape
        with replaced(tape, "is_checking", True):
            holds = self.lifts.truth(self.value(test))
        if isinstance(holds, Symbol) and (holds.value is wanted or tape.is_imagining):
            tape.take_branch(holds.code, wanted, "check")
        elif bool(holds) is not wanted:
            raise AssertionError

    def _define(self, function: ast.FunctionDef) -> None:
        """Python makes the function, with its defaults and decorators, around a call of the interpreter."""
        name = f"·run_{function.name}_{function.lineno}"
        self.scope[name] = lambda given: interpret(self.lifts, self.file, function, given, self.scope, {})
        self.value(_entering(function, name))

    def _if(self, statement: ast.If, todo: _Todo) -> tuple[_Exit, _Todo]:
        tape, jumps = self.lifts.tape, _jumps(statement)
        only_raises = isinstance(statement.body[-1], ast.Raise) and not any(
            isinstance(each, JUMPS) for part in statement.body for each in ast.walk(part)
        )
        with replaced(tape, "is_checking", only_raises):
            test = self.lifts.truth(self.value(statement.test))
        if isinstance(test, Symbol) and only_raises and (tape.is_imagining or not test.value):
            tape.take_branch(test.code, test := False, "check")
        if not isinstance(test, Symbol) or not self.lifts.flow.may_keep(self.site(statement)):
            return None, (*(statement.body if test else statement.orelse), *todo)
        if jumps - {ast.Continue}:
            loops = [each for each in todo if isinstance(each, _Rounds)]
            self._leave_to_the_file(loops if ast.Return in jumps else loops[:1])
        end = _meeting_point(jumps, todo)
        shared, rest = todo[:end], todo[end:]
        exit = fork(
            self.lifts.flow,
            self.site(statement),
            test,
            lambda: self.run((*statement.body, *shared)),
            lambda: self.run((*statement.orelse, *shared)),
        )
        return exit, rest

    def _leave_to_the_file(self, loops: list[_Rounds]) -> None:
        lessons = self.lifts.tape.lessons
        if (
            sites := {self.site(each.loop) for each in loops if each.is_long}
            - lessons.fixed
            - lessons.open_ended
        ):
            lessons.open_ended |= sites
            raise StartOver

    def _is_open_ended(self, loop: ast.stmt) -> bool:
        return self.site(loop) in self.lifts.tape.lessons.open_ended

    def _for(self, loop: ast.For) -> _Todo:
        items, lifts = self.value(loop.iter), self.lifts
        is_open = sequences.open_span(items, lifts.tensors) or (
            isinstance(items, range) and self._is_open_ended(loop)
        )
        if not (is_open and lifts.flow.may_keep(self.site(loop))):
            lifts.will_advance(items)
            return (
                _Rounds(loop, iter(items), is_long=isinstance(items, range) and len(items) > _MOST_UNROLLED),
            )
        body, after = self._flagged(loop)
        own: dict[str, Any] = {}

        def one_round(item: Any) -> None:
            self.assign(loop.target, item)
            self.run((*body, _EndOfRound()))
            own["stopped"] = self.scope[STOPPED.format(loop.lineno)]

        own["stopped"] = False
        lifts.loop_over(items, self.site(loop), own, one_round)
        return after

    def _flagged(self, loop: ast.For | ast.While) -> tuple[tuple[ast.stmt, ...], tuple[ast.stmt, ...]]:
        """The body of a loop of the file, and what follows it."""
        if not (parts := with_exits_as_flags(loop)):
            raise self.lifts.tape.lessons.give_up(self.site(loop))
        self.run(parts[0])
        return parts[1], parts[2]

    def _next_round(self, rounds: _Rounds) -> _Todo:
        loop, index = rounds.loop, rounds.index
        if isinstance(loop, ast.For):
            assert rounds.items is not None
            if index == len(rounds.seen):
                rounds.seen += (each for _, each in zip("1", rounds.items, strict=False))
            if goes_on := index < len(rounds.seen):
                self.assign(loop.target, rounds.seen[index])
        else:
            test = self.lifts.truth(self.value(loop.test))
            if (isinstance(test, Symbol) or self._is_open_ended(loop)) and self.lifts.flow.may_keep(
                self.site(loop)
            ):
                return self._while(loop, test)
            if self.lifts.tape.is_imagining and index > _MOST_IMAGINED:
                raise RecursionError
            goes_on = bool(test)
        following = _Rounds(loop, rounds.items, rounds.seen, index + 1, rounds.is_long)
        return (*loop.body, _EndOfRound(), following) if goes_on else tuple(loop.orelse)

    def _while(self, loop: ast.While, first: Any) -> _Todo:
        (body, after), lifts, tests = self._flagged(loop), self.lifts, [first]

        def test() -> Any:
            if tests:
                return tests.pop()
            going = negated(self.scope[STOPPED.format(loop.lineno)])
            return lifts.either(self.site(loop), False, True, going, lambda: self.value(loop.test))

        repeat(lifts.flow, self.site(loop), test, lambda: self.run((*body, _EndOfRound())))
        return after

    def _with(self, statement: ast.With) -> _Exit:
        with ExitStack() as stack:
            for item in statement.items:
                entered = stack.enter_context(manager := self.value(item.context_expr))
                if isinstance(manager, suppress):
                    stack.enter_context(replaced(self.lifts.tape, "handler", self.lifts.tape.statement))
                if item.optional_vars:
                    self.assign(item.optional_vars, entered)
            return self.run(tuple(statement.body))
        return None

    def _try(self, statement: ast.Try) -> _Exit:
        tape = self.lifts.tape
        goes_on = any(not isinstance(each.body[-1], ast.Raise) for each in statement.handlers)
        try:
            try:
                with replaced(tape, "handler", tape.statement if goes_on else tape.handler):
                    exit = self.run(tuple(statement.body))
            except Exception as error:
                fitting = (
                    each
                    for each in statement.handlers
                    if not each.type or isinstance(error, self.value(each.type))
                )
                if not (handler := next(fitting, None)):
                    raise
                if handler.name:
                    self.scope[handler.name] = error
                return self.run(tuple(handler.body))
            return exit or self.run(tuple(statement.orelse))
        finally:
            self.run(tuple(statement.finalbody))


def _is_dotted(node: ast.expr) -> bool:
    return _is_dotted(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


@cache
def _entering(function: ast.FunctionDef, name: str) -> ast.stmt:
    call = ast.Call(ast.Name(name, ast.Load()), [ast.parse("locals()", mode="eval").body], [])
    entering = ast.FunctionDef(
        function.name, without_annotations(function.args), [ast.Return(call)], function.decorator_list
    )
    return ast.copy_location(entering, function)


def without_annotations(old: ast.arguments) -> ast.arguments:
    def bare(parameter: Any) -> Any:
        return parameter and ast.arg(parameter.arg)

    positional, usual, named = (
        [bare(each) for each in group] for group in (old.posonlyargs, old.args, old.kwonlyargs)
    )
    return ast.arguments(
        positional, usual, bare(old.vararg), named, old.kw_defaults, bare(old.kwarg), old.defaults
    )
