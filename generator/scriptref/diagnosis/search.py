"""Compile again and again, each time with a stand-in for what failed, until the compiler takes it all.

Modules are compiled from the leaves upwards, and a retry is given its children ready made. So a fault costs
one more compilation of its own module, not of the model.
"""

import ast
import builtins
import io
import traceback
from bisect import bisect_left
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from scriptref.backend import compat, compiler_state
from scriptref.diagnosis.drafts import ANNOTATE, Draft
from scriptref.diagnosis.ledger import Ledger
from scriptref.script.errors import CompilerError, parse_error
from scriptref.usercode.evidence import Evidence
from scriptref.usercode.subjects import python_modules


class RefusedModule(nn.Module):
    """Stands in for a module that can't be compiled. Any call with arguments fails, and gets a stand-in."""

    def forward(self) -> None:
        pass


class RefusedModules(nn.Sequential):
    """The same for a Sequential, which can still be indexed and looped over."""

    def forward(self) -> None:  # type: ignore[override]
        pass


class _Spoiled(Exception):
    """The compiler holds something that a new draft can't replace, so the search needs a fresh one."""


class _Enough(Exception):
    """As many faults were found as were asked for."""


class FaultSearch:
    """Each fault costs a compilation, so a caller that has many models may ask for only the first `most`."""

    def __init__(self, evidence: Evidence, most: int | None = None) -> None:
        self._most = most
        self.subject, self.ledger = evidence.subject, Ledger(evidence)
        self._scripted: dict[nn.Module, Any] = {}
        self._retried: set[Any] = set()
        self._undo = ExitStack()

    def run(self) -> Ledger:
        annotating = compiler_state.replaced(builtins, ANNOTATE, torch.jit.annotate)
        with self.subject.scratch(), annotating, compiler_state.reading(self.ledger.read), self._undo:
            while True:
                self._scripted.clear()
                self._retried.clear()
                with compiler_state.fresh_compiler(), suppress(_Spoiled):
                    with suppress(_Enough):
                        self._save(self._compile(self.subject.model))
                    if self.subject.modules or not self._has_enough():
                        self.ledger.forget_classes_but(compiler_state.compiled_classes())
                    return self.ledger

    def _compile(self, model: Any) -> Any:
        while model not in self._scripted:
            result = self._in_place_of(model) if model in self.ledger.refused else self._attempt(model)
            if not isinstance(result, Exception):
                self._scripted[model] = result
                continue
            spoiled = compiler_state.classes_under_way(result)
            if not self._recover(result, model):
                self.ledger.refused.add(model)
            # While an error's frames live, the compiler adds their calls to every later error.
            traceback.clear_frames(result.__traceback__)
            del result
            if self._has_enough():
                raise _Enough
            if spoiled:
                raise _Spoiled
        return self._scripted[model]

    def _has_enough(self) -> bool:
        """A fault in a plain class may be none for a module, which can do without an attribute of it."""
        sure = [
            each
            for each in self.ledger.faults
            if not (self.subject.modules and each.scope and each.scope.definition.self_name)
            or each.scope.module is not None
        ]
        return self._most is not None and len(sure) >= self._most

    def _in_place_of(self, refused: Any) -> Any:
        is_chain = isinstance(refused, nn.Sequential)
        return compat.script(RefusedModules(*map(self._as_child, refused)) if is_chain else RefusedModule())

    def _attempt(self, model: Any) -> Any:
        """The scripted model, or the error."""
        is_module = _is_python_module(model)
        ready = {name: self._as_child(child) for name, child in model._modules.items()} if is_module else {}
        children = compiler_state.replaced(model, "_modules", ready) if is_module else nullcontext()
        try:
            with self.subject.step("scripting the model"), children:
                return compat.script(model)
        except Exception as error:
            self._forget(model, error)
            return error

    def _as_child(self, child: Any) -> Any:
        if not _is_python_module(child):
            return child
        scripted = self._compile(child)
        draft = self.ledger.draft_of(child.forward)
        return compat.script(RefusedModule()) if draft and draft.takes_other_arguments else scripted

    def _forget(self, model: Any, error: Exception) -> None:
        """A failure spoils the module's type, and that of a submodule whose method it was compiling."""
        spoiled = set(compiler_state.module_classes_under_way(error)) - {type(model)}
        inside = python_modules(model) if spoiled else []
        stale = [each for each in inside if any(type(part) in spoiled for part in each.modules())]
        compiler_state.forget_types(map(type, [model, *stale]))
        for each in stale:
            self._scripted.pop(each, None)

    def _recover(self, error: Exception, model: Any) -> bool:
        """Note the fault and stand in for it. False if `model` has to be given up."""
        parsed = _parsed(error)
        follows = RefusedModule.__name__ in str(error)
        if parsed.cause("unconvertible_attribute") and model not in self._retried:
            # It got the type of its twin, whose children were compiled before their class was forgotten.
            self._retried.add(model)
            return True
        module = model if isinstance(model, nn.Module) else None
        if compiler_state.is_about_hooks(error) and module is not None:
            place = self.ledger.locate(parsed)
            self.ledger.blame_module(module, parsed, place)
            module._forward_hooks.clear()
            module._forward_pre_hooks.clear()
            return True
        if module is not None and self._drop_annotation(module, error):
            return True
        place = self.ledger.locate(parsed) or self._locate_by_cutting(error, model)
        if not place:
            if not follows:
                self.ledger.blame_module(module, parsed)
            return False
        classes = compiler_state.module_classes_under_way(error)
        if classes and module is not None:
            module = next((each for each in module.modules() if type(each) is classes[-1]), module)
        return self.ledger.note("compile", parsed, *place, module, follows)

    def _drop_annotation(self, module: nn.Module, error: Exception) -> bool:
        """If the error is about an annotation in the module's class, note that line, and go on without it."""
        cause = _parsed(error).cause("class_annotation")
        named, found = (cause.name, cause.found) if cause else (compiler_state.asserted_attribute(error), "")
        cls = next((each for each in type(module).__mro__ if vars(each).get("__annotations__")), None)
        if not (named or found) or not cls or not (defined := self.subject.sources.class_definition(cls)):
            return False
        declared = cls.__annotations__
        for node in (each for each in defined[1].body if isinstance(each, ast.AnnAssign)):
            name = ast.unparse(node.target)
            if name in declared and (name == named or found in (declared[name], str(declared[name]))):
                self.ledger.blame_annotation(defined[0], node, declared[name])
                others = {key: each for key, each in declared.items() if key != name}
                self._undo.callback(setattr, cls, "__annotations__", declared)
                cls.__annotations__ = others or {"training": bool}
                return True
        return False

    def _locate_by_cutting(self, error: Exception, model: Any) -> tuple[Draft, ast.AST] | None:
        """For an error that names no line: the first statement that the function can't keep without it."""
        entry = (
            getattr(model, "forward", model)
            if compiler_state.had_reached_methods(error) or not isinstance(model, nn.Module)
            else None
        )
        drafts = [self.ledger.draft_of(each) for each in (entry, *compiler_state.functions_under_way(error))]
        if not (draft := next(filter(None, drafts[::-1]), None)):
            return None
        nodes = [each for each in ast.walk(draft.definition.node) if isinstance(each, ast.stmt)]
        nodes.sort(key=lambda each: (each.lineno, each.col_offset))
        message = _parsed(error).message

        def fails_with(index: int) -> bool:
            draft.cut = set(nodes[index + 1 :])
            draft.changed()
            scripted, self._scripted = self._scripted, {}
            with compiler_state.fresh_compiler():
                result = self._attempt(model)
            self._scripted = scripted
            return isinstance(result, Exception) and _parsed(result).message == message

        index = bisect_left(range(len(nodes) - 1), True, key=fails_with)
        draft.cut = set()
        draft.changed()
        return draft, nodes[index]

    def _save(self, scripted: Any) -> None:
        try:
            with self.subject.step("saving the model"):
                compat.save(scripted, io.BytesIO())
        except Exception as error:
            first = _parsed(error)
            called = first.cause("python_call")
            # Saving stops at the first call into Python, but the graph shows them all.
            others = [
                replace(
                    parse_error(excerpt), message=first.message.replace(f"'{called.name}'", f"'{name}'", 1)
                )
                for name, excerpt in compiler_state.python_calls(scripted)
                if called
            ]
            places = [(each, self.ledger.locate(each)) for each in (first, *others)]
            distinct = {place: each for each, place in places if place}
            if [
                place
                for place, each in distinct.items()
                if self.ledger.note("save", each, *place, None, False)
            ]:
                raise _Spoiled from error
            if not distinct and not self.ledger.faults:
                self.ledger.blame_module(None, first, stage="save")


def _is_python_module(model: object) -> bool:
    """A wrapper may only pose as a module, through its `__class__`."""
    return issubclass(type(model), nn.Module) and not isinstance(model, torch.jit.ScriptModule)


def _parsed(error: Exception) -> CompilerError:
    parsed = parse_error(str(error))
    return parsed if parsed.message else replace(parsed, message=type(error).__name__)
