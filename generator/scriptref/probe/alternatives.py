"""Check a way to do without an operator."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from msgspec import structs

from scriptref.backend import compat
from scriptref.catalog.records import Alternative
from scriptref.config.alternative_rows import AlternativeRow
from scriptref.errors import InputError
from scriptref.probe.compiler import Compiled, Compiler, message_of, ops_of
from scriptref.probe.session import Session
from scriptref.probe.snippets import Snippet

TOLERANCE = 1e-5
"""A rewrite rounds differently. An element may be off by this share of its size plus the largest's."""


def observe(row: AlternativeRow, session: Session) -> dict[str, Alternative]:
    """The alternative to each operator that this torch makes of the row's code. Raises if one is untrue."""
    try:
        with torch.no_grad():
            return dict(_alternatives(row, session.compiler))
    except InputError:
        raise
    except Exception as error:
        # The row's own code runs here, and can raise anything.
        raise InputError(f"it raises {type(error).__name__}: {message_of(error)}") from error


def _alternatives(row: AlternativeRow, compiler: Compiler) -> Iterator[tuple[str, Alternative]]:
    rewrite = Snippet.of(row, compiler)
    cases = [row.inputs | case for case in ({}, *row.cases)]
    samples = [replace(rewrite, row=structs.replace(row, inputs=each)).arguments() for each in cases]
    ops, scripted_ops = _operators(row, rewrite, samples[0])
    for operator, code in row.instead_of.items():
        original = Snippet.of(structs.replace(row, code=code), compiler)
        made = _scripted_ops(original) if row.scripted else ops_of(trace(original, samples[0]))
        if operator not in (made or ()):
            raise InputError(f"`instead_of` doesn't make {operator} on this torch")
        if operator in ops:
            raise InputError(f"`code` makes {operator} too")
        for case, sample in zip(cases, samples, strict=True):
            before, after = _copies(sample), _copies(sample)
            if not same(original.function(*before), rewrite.function(*after)):
                raise InputError(f"`code` gives another result than {code.strip()}, on {case}")
            if not (row.out_of_place or same(tensors(before), tensors(after))):
                raise InputError(
                    f"`code` leaves the inputs otherwise than {code.strip()}; set `out_of_place`"
                )
        yield (
            operator,
            structs.replace(
                row.stated(operator),
                write=rewrite.code,
                ops=ops,
                scripted_ops=scripted_ops,
                probe=rewrite.source,
                inputs=rewrite.inputs,
            ),
        )


def _operators(
    row: AlternativeRow, rewrite: Snippet, sample: Sequence[object]
) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    """The rewrite's operators, traced and scripted: those that the row states, if it has no others."""
    traced = trace(rewrite, sample)
    if row.ops is None:
        # Loading compiles the saved code again, which can give other nodes than the trace had.
        loaded = compat.reloaded(traced)
        return tuple(sorted({*ops_of(traced), *ops_of(loaded)})), _scripted_ops(rewrite)
    _require_stated("ops", row.ops, ops_of(traced))
    if row.scripted_ops is not None:
        _require_stated("scripted_ops", row.scripted_ops, _scripted_ops(rewrite))
    return row.ops, row.scripted_ops


def _require_stated(key: str, stated: Sequence[str], seen: Sequence[str] | None) -> None:
    if seen is None:
        raise InputError(f"it has `{key}`, but `code` doesn't script")
    if others := sorted(set(seen).difference(stated)):
        raise InputError(f"`{key}` lacks {', '.join(others)}")


def _scripted_ops(snippet: Snippet) -> tuple[str, ...] | None:
    compiled = None if snippet.row.setup else snippet.compiler.compile(snippet.source)
    if not isinstance(compiled, Compiled):
        compiled = snippet.compile()
    return compiled.ops if isinstance(compiled, Compiled) else None


def _copies(values: Sequence[object]) -> list[object]:
    """So that one run can't see what another did. Layers are shared, since making one is slow."""
    return [
        each.clone()
        if isinstance(each, torch.Tensor)
        else each
        if isinstance(each, torch.nn.Module)
        else deepcopy(each)
        for each in values
    ]


def trace(snippet: Snippet, sample: Sequence[object]) -> Any:
    """A function of the snippet's tensors. Its other inputs, and a module's weights, become constants."""
    arguments = _copies(sample)
    for each in arguments:
        if isinstance(each, torch.nn.Module):
            each.requires_grad_(False)
    function: Callable[..., object] = snippet.function

    def traced(*given: torch.Tensor) -> object:
        rest = iter(given)
        return function(*(next(rest) if torch.is_tensor(each) else each for each in arguments))

    return compat.trace(traced, tensors(arguments), check_trace=False, strict=False)


def tensors(values: Sequence[object]) -> tuple[torch.Tensor, ...]:
    return tuple(each for each in values if isinstance(each, torch.Tensor))


def same(expected: Any, got: Any) -> bool:
    """Whether two results agree in shape, dtype and value. A dict stands for its values, in order."""
    expected, got = (list(each.values()) if isinstance(each, dict) else each for each in (expected, got))
    if isinstance(expected, list | tuple) and isinstance(got, list | tuple):
        return len(expected) == len(got) and all(map(same, expected, got))
    if not (torch.is_tensor(expected) and torch.is_tensor(got)):
        return type(expected) is type(got) and bool(expected == got)
    if (expected.shape, expected.dtype) != (got.shape, got.dtype):
        return False
    if expected.equal(got) or not expected.is_floating_point():
        return bool(expected.equal(got))
    largest = float(expected.nan_to_num(0, 0, 0).abs().max())
    return bool(got.allclose(expected, TOLERANCE, TOLERANCE * largest, equal_nan=True))
