"""Attack a row's claim to be safe: in plain Python, both sides do the same for every value of its holes."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import chain

import torch
from msgspec import structs

from scriptref.catalog.records import Difference
from scriptref.config.rewrite_rows import RewriteRow
from scriptref.probe import results
from scriptref.probe.compiler import Compiler
from scriptref.probe.rewrites import sides
from scriptref.probe.snippets import Snippet

TENSOR_CHANGES = (
    *(
        "-({})",
        "({}) * 0",
        "({})[:0]",
        "({})[0]",
        "({})[None]",
        "({}).flatten()[0]",
        "({}).flatten()[:1] - 3",
    ),
    *("({}).double() / 10", "({}).long()", "({}).float() + 0.5", "({}).bool()"),
)
_ODD_TENSORS = (
    *(
        "({}).half()",
        "({}) * 1j",
        "({}) / 0",
        "({}).transpose(0, -1)",
        "({}).to_sparse()",
        "({}).contiguous()[..., ::2]",
    ),
    *(
        "({}).float().requires_grad_()",
        "({}).float().requires_grad_() * 2",
        "torch.nn.Parameter(({}).float())",
    ),
)
_VALUES = {
    "Tensor": ("torch.ones(2, 3)", "torch.tensor(1)"),
    "int": ("0", "1", "-1", "-7", "1000", "2**53 + 1"),
    "size": ("0", "1", "2", "1000"),
    "positive": ("1", "2", "10000", "0.5", "1e-30", "1e30"),
    "float": ("0.0", "-0.0", "-2.5", "0.5", "1e300", "math.inf", "-math.inf", "math.nan"),
    "bool": ("True", "False"),
    "List": (
        "[]",
        "[0]",
        "[-1, 2]",
        "[0.5, -1.5]",
        "[True]",
        "[[1], [2]]",
        "[[1], []]",
        "[torch.tensor(2.0)]",
    ),
    "Tuple": ("()", "(2,)", "(0, 1)", "(0.5, -1)", "((1,), (2,))"),
    "Size": ("torch.Size([])", "torch.Size([0])", "torch.Size([2, 1, 3])"),
    "torch.dtype": ("torch.float32", "torch.float16", "torch.int64", "torch.bool", "torch.complex64"),
}
_ANY = (*chain(*_VALUES.values()), "None", "'none'", "torch.nn.Linear(2, 2)", "torch.ones(2, 3).numpy()")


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
        for change in (*TENSOR_CHANGES, *_ODD_TENSORS) if changed else ():
            yield row.inputs | {hole: change.format(row.inputs[hole]) for hole in changed}, "cpu", True
    yield row.inputs | {hole: f"({row.inputs[hole]}).to('meta')" for hole in tensors}, "cpu", True
    for hole, kinds in holes.items():
        own = _ANY if "any" in kinds else [value for kind in kinds for value in _VALUES[kind]]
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
