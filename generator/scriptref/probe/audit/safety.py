"""Attack a row's claim to be safe: in plain Python, both sides do the same for every value of its holes."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain

import torch
from msgspec import Struct, structs

from scriptref.catalog.records import Difference
from scriptref.config.reading import DATA, convert, read_toml
from scriptref.config.rewrite_rows import RewriteRow
from scriptref.probe import results
from scriptref.probe.compiler import Compiler
from scriptref.probe.rewrites import sides
from scriptref.probe.snippets import Snippet


class Attacks(Struct, frozen=True, forbid_unknown_fields=True):
    """Expressions for inputs. The table explains each key."""

    tensors: tuple[str, ...]
    odd_tensors: tuple[str, ...]
    no_kind: tuple[str, ...]
    finite: tuple[str, ...]
    not_finite: tuple[str, ...]
    classes: dict[str, tuple[str, ...]]
    kinds: dict[str, tuple[str, ...]]


_TABLE = DATA / "audit" / "rewrites.toml"
ATTACKS = convert(read_toml(_TABLE), Attacks, _TABLE)
_ANY = (*chain(*ATTACKS.kinds.values()), *ATTACKS.no_kind)


def harm(example: RewriteRow, compiler: Compiler) -> tuple[RewriteRow, Difference] | None:
    """The example with inputs on which the replacement doesn't do what the pattern does."""
    original, rewritten = sides(example, compiler)
    with warnings.catch_warnings(action="ignore"):
        for inputs, device, is_of_kind in _trials(example):
            before, after = (_run(side, inputs, device) for side in (original, rewritten))
            if before.error and not is_of_kind:
                continue
            if kind := results.difference(before, after):
                texts = results.contrasted(before, after)
            elif (ties := _ties(before)) != _ties(after):
                kind, texts = "wrong_value", (f"a result {ties}", f"a result {_ties(after)}")
            else:
                continue
            where = f", with the default device {device}" * (device != "cpu")
            return structs.replace(example, inputs=inputs), rewritten.difference(
                texts[0], texts[1] + where, kind
            )
    return None


def _trials(row: RewriteRow) -> Iterator[tuple[dict[str, str], str, bool]]:
    """Inputs, the default device, and whether each hole has a value of its own kinds."""
    yield from ((row.inputs, device, True) for device in ("cpu", "meta"))
    holes = {hole: kinds.split() for hole, kinds in row.holes.items() if hole in row.inputs}
    tensors = [hole for hole, kinds in holes.items() if "Tensor" in kinds]
    for changed in dict.fromkeys([*((each,) for each in tensors), tuple(tensors)]):
        for change in ATTACKS.tensors + ATTACKS.odd_tensors if changed else ():
            yield row.inputs | {hole: change.format(row.inputs[hole]) for hole in changed}, "cpu", True
    yield row.inputs | {hole: f"({row.inputs[hole]}).to('meta')" for hole in tensors}, "cpu", True
    for hole, kinds in holes.items():
        own = _ANY if "any" in kinds else [value for kind in kinds for value in ATTACKS.kinds[kind]]
        for value in _ANY if hole in row.unproven else own:
            yield row.inputs | {hole: value}, "cpu", value in own


def _run(side: Snippet, inputs: dict[str, str], device: str) -> results.Result:
    arguments = side.compiler.values(inputs.values())
    with torch.device(device):
        return results.run(side.function, arguments, gradients=True)


def _ties(result: results.Result) -> str:
    """What equal values don't show: the result's class and device, and the inputs whose memory it shares."""
    values: Sequence[object] = result.value if isinstance(result.value, list | tuple) else [result.value]
    shared = [
        index
        for index, argument in enumerate(result.arguments)
        if argument is result.value or any(_shares_memory(argument, each) for each in values)
        if isinstance(argument, torch.Tensor | list)
    ]
    devices = [str(each.device) for each in values if isinstance(each, torch.Tensor)]
    return f"of type {type(result.value).__name__}, on {devices}, that shares memory with the inputs {shared}"


def _shares_memory(first: object, second: object) -> bool:
    places = [
        each.untyped_storage().data_ptr()
        for each in (first, second)
        if isinstance(each, torch.Tensor) and each.layout == torch.strided
    ]
    return len(places) == 2 and places[0] == places[1] != 0
