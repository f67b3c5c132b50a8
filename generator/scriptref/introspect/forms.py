"""Probe the forms that a table gives: syntax, and calls that the frontend treats specially."""

import torch
from msgspec import structs

from scriptref.catalog.records import Condition, Parameter, Signature
from scriptref.introspect.compiler import Compiler
from scriptref.introspect.snippets import Snippet
from scriptref.introspect.tracing import traced_ops
from scriptref.tables.observations import Observation, Rejected, rejection_text
from scriptref.tables.rows import FormRow


def observe(row: FormRow, compiler: Compiler) -> Observation:
    """A form that compiles is a signature, and is run too. One that doesn't is a condition."""
    snippet = Snippet.of(row, compiler)
    compiled = snippet.compile()
    if isinstance(compiled, Rejected):
        default = rejection_text(row.argument) if row.argument else f"`{_text(row)}` doesn't compile."
        return refusal(row.limit or default, compiled, row.argument)
    difference = snippet.compare(compiled)
    differences = (difference,) if difference else ()
    if row.limit or row.argument:
        return Observation(differences=differences)
    parameters = tuple(Parameter(name, shown) for name, shown in snippet.variables)
    signature = Signature(_text(row), parameters, compiled.returns, compiled.ops, snippet.source)
    if any(map(torch.is_tensor, arguments := snippet.arguments())) and "Tensor" in compiled.returns:
        signature = structs.replace(signature, traced_ops=traced_ops(snippet.function, arguments))
    return Observation((signature,), differences=differences, ran=True)


def refusal(text: str, rejected: Rejected, argument: str | None = None) -> Observation:
    """A refused form, which becomes a condition if another form of the API compiles."""
    return Observation(
        conditions=(Condition(text, rejected.source, rejected.message, argument),), rejected=rejected
    )


def combine(parts: list[Observation]) -> Observation:
    """One observation of an API from several. Of two conditions on one argument, the later is kept."""
    conditions = {each.argument or each.text: each for part in parts for each in part.conditions}
    return Observation(
        signatures=tuple(each for part in parts for each in part.signatures),
        conditions=tuple(conditions.values()),
        differences=tuple(each for part in parts for each in part.differences),
        rejected=next((part.rejected for part in parts if part.rejected), None),
        doubt=next((part.doubt for part in parts if part.doubt), ""),
        ran=any(part.ran for part in parts),
    )


def _text(row: FormRow) -> str:
    return row.text or row.code.strip()
