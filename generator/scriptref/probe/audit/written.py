"""Cases for each signature: on made-up values, and then as people write the call."""

import re
from collections.abc import Container, Iterator, Mapping
from typing import Any

import torch
from msgspec import structs

from scriptref.catalog.records import Api, Parameter
from scriptref.config.rows import DifferenceRow
from scriptref.probe.audit.records import Case
from scriptref.probe.calls import Call, by_position
from scriptref.probe.samples import SMALLEST_FIRST, with_shape
from scriptref.probe.session import Session
from scriptref.probe.types import example_of
from scriptref.script.types import parse_type

CALLS_TO_OPTIMISE = 3
_RANDOM = re.compile(r"torch\.rand\((\([\d, ]*\))\)(?! <)")
# Gradients differ where a function has a kink, or two elements tie.
_KINKS = r"torch.tensor([0.0, 1.0, 1.0, -1.0, 0.5, 3.0, -3.0, 6.0])[torch.arange(math.prod(\1)) % 8].view(\1)"


def cases(name: str, api: Api, work: Session) -> Iterator[Case]:
    """An argument given by position can reach another overload, and an optional one can be ignored."""
    subject = work.subjects[name]
    for signature in api.signatures:
        whole = Call(subject, signature.parameters, subject.receiver)
        # `set_` lengthens a storage that is too short for its view, with memory that nothing has filled.
        shapes = SMALLEST_FIRST[2:] if "storage_offset" in whole.keywords else SMALLEST_FIRST
        if whole.probe() != signature.probe:
            continue
        if not (found := _as_it_was_run(whole, api) or work.samples.for_call(whole, shapes)):
            continue
        least, values = found
        known = dict(zip((name for name, _ in least.variables()), values, strict=True))
        given = {each.name for each in least.parameters}
        optional = [
            each for each in whole.parameters if each.name not in given and each.kind != "positional_only"
        ]
        plain = least.taking(by_position(least.parameters))
        longer = [least.taking([*least.parameters, each]) for each in optional]
        for call in dict.fromkeys([least, plain, *longer]):
            if not (row := _row(call, known)):
                continue
            yield Case(row, is_call=True)
            if call == plain or call in longer:
                varied = dict(
                    call.variables()[-1:] if call in longer else call.variables()[bool(call.receiver) :]
                )
                yield from _other_types(row, varied, work)
                yield from _wide_values(row, dict(call.variables()), whole)
                yield from _on_masks(row, dict(call.variables()))
        if signature.returns == "Tensor" and (row := _row(plain, known)):
            inputs = {key: _RANDOM.sub(_KINKS, value) for key, value in row.inputs.items()}
            yield from repeated(structs.replace(row, inputs=inputs), work)


def _as_it_was_run(whole: Call, api: Api) -> tuple[Call, tuple[str, ...]] | None:
    """The call that the build ran of a library's function, and its values."""
    if api.kind != "function" or not api.calls:
        return None
    names = (each.name for each in whole.parameters)
    given = dict(zip(names, api.calls[0].arguments, strict=False)) | dict(api.calls[0].keywords)
    least = whole.without(lambda each: each.name not in given)
    return least, tuple(given[each.name] for each in least.parameters)


def _row(call: Call, known: Mapping[str, str]) -> DifferenceRow | None:
    inputs = {
        name: known.get(name) or _other_than_default(call.parameters[-1]) for name, _ in call.variables()
    }
    row = DifferenceRow(api=call.subject.name, code=call.expression(), inputs=inputs)
    return row if all(inputs.values()) else None


def _other_than_default(parameter: Parameter) -> str:
    others = {"True": "False", "1": "2", "0.5": "0.25", "torch.float32": "torch.float64"}
    example = example_of(parameter.type) or ""
    example = example and with_shape(example, (2,))
    return others.get(example, example) if example in (parameter.default, "torch.float32") else example


def _other_types(row: DifferenceRow, variables: Mapping[str, str], work: Session) -> Iterator[Case]:
    # Whether `out` is taken at all is every build's question.
    for name, shown in (each for each in variables.items() if each[0] != "out"):
        wanted = str(parse_type(shown).required.unsized()).replace(" ", "")
        value = work.compiler.evaluate(row.inputs[name])
        for given, written in {**_spellings(value, row.inputs[name]), "none": "None"}.items():
            if written.startswith("torch.tensor(") or given == "tuple-tensor":
                changed = structs.replace(row, inputs=row.inputs | {name: written})
            else:
                changed = _written_out(row, {name: written})
            yield Case(changed, f"argument {wanted} {given} {name}", is_call=True)


def _spellings(value: Any, source: str) -> dict[str, str]:
    """Other ways to write about the same value, by the name of their type."""
    match value:
        case bool():
            return {"int": str(int(value)), "tensor": f"torch.tensor({value})"}
        case int() | float():
            whole = max(int(value), 1) if isinstance(value, float) else value
            other = (
                {"int": str(whole)} if isinstance(value, float) else {"float": f"{value}.0", "dims": "(0,)"}
            )
            listed = {"list": f"[{value}]", "tuple": f"({value}, {value})"}
            return other | listed | {"bool": "True", "tensor": f"torch.tensor({value})"}
        case torch.Tensor():
            return {"int": "1", "float": "0.5", "bool": "True", "list": "[1, 0]"}
        case [torch.Tensor(), *_]:
            return {
                "tuple-tensor": f"tuple({source})",
                "tensor": f"torch.tensor({torch.ones(2, 2).tolist()})",
            }
        case [int() | float() as first, *rest]:
            other_type = int if isinstance(first, float) else float
            return {
                "tuple": repr(tuple(value)),
                "number": repr(first),
                f"list-{other_type.__name__}": repr([other_type(each or 1) or 1 for each in value]),
                "list-with-tensor": f"[{', '.join([f'torch.tensor({first})', *map(repr, rest)])}]",
                "tensor": f"torch.tensor({list(value)})",
            }
        case torch.dtype():
            return {"type": "float"}
        case torch.device():
            return {"str": "'cpu'"}
    return {}


def _wide_values(row: DifferenceRow, variables: Mapping[str, str], whole: Call) -> Iterator[Case]:
    """The call on doubles and on longs, with numbers that a float32 can't hold."""
    numeric = [name for name, shown in variables.items() if re.search(r"\b(float|Number)\b", shown)]
    takes_dtype = (
        "dtype" in whole.keywords and "dtype" not in variables and "Tensor" not in variables.values()
    )
    for dtype, number in (("float64", "0.3000000001"), ("int64", "16777217")) if numeric else ():
        # An int as large as that could be a count.
        if dtype == "int64" and (takes_dtype or any("Number" not in variables[name] for name in numeric)):
            continue
        inputs = {
            key: _RANDOM.sub(rf"(\g<0> * 2).to(torch.{dtype})", value) for key, value in row.inputs.items()
        }
        if dtype == "int64" and inputs == row.inputs:
            continue
        inputs |= {name: re.sub(r"[\d.]+", number, inputs[name]) for name in numeric[-1:]}
        code = f"{row.code[:-1]}, dtype=torch.{dtype})" if takes_dtype else row.code
        yield Case(structs.replace(row, code=code, inputs=inputs), f"wide {dtype}", is_call=True)


def _on_masks(row: DifferenceRow, variables: Mapping[str, str]) -> Iterator[Case]:
    """The call on bool tensors, with a bool for each number. The compiler passes that on as an int."""
    flags = {name: "True" for name, shown in variables.items() if "Number" in shown and "List" not in shown}
    masks = {name: f"({row.inputs[name]}) == 0" for name, shown in variables.items() if shown == "Tensor"}
    if flags and masks:
        label = f"masks {row.api.rpartition('.')[2]}"
        yield Case(structs.replace(row, inputs=row.inputs | flags | masks), label, is_call=True)
        # The compiler drops an operation that it takes to change nothing, unless that would return an input.
        for neutral in ("0", "1"):
            computed = {name: f"({name} > 0)" for name in masks} | dict.fromkeys(flags, neutral)
            yield Case(_written_out(row, computed, kept=masks), "neutral", is_call=True)


def _written_out(row: DifferenceRow, written: Mapping[str, str], kept: Container[str] = ()) -> DifferenceRow:
    """The call with code in place of some variables. Only those that are `kept` remain inputs."""
    code = re.sub(r"(?<![\w.])\w+(?=[,)]|\.\w+\()", lambda name: written.get(name[0], name[0]), row.code)
    inputs = {key: each for key, each in row.inputs.items() if key in kept or key not in written}
    return structs.replace(row, code=code, inputs=inputs)


def repeated(row: DifferenceRow, work: Session) -> Iterator[Case]:
    """The call amid arithmetic, with gradients, once the executor has put in its own formulas for them."""
    inputs = {
        key: f"{source}.requires_grad_()" if _is_floats(work.compiler.evaluate(source)) else source
        for key, source in row.inputs.items()
    }
    if inputs != row.inputs and not row.api.endswith("_"):
        code = f"{row.code} * 2.0 + 1.0"
        changed = structs.replace(row, code=code, inputs=inputs, calls=CALLS_TO_OPTIMISE, gradients=True)
        yield Case(changed, "gradient", is_call=True)


def _is_floats(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()
