"""The operators that an API gives when it is traced and not scripted."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from msgspec import structs

from scriptref.backend.routes import TRACE
from scriptref.catalog.records import Signature
from scriptref.probe.calls import Call
from scriptref.probe.compiler import ops_of
from scriptref.probe.names import Subject
from scriptref.probe.samples import Samples, usual_shapes

MAX_SIGNATURES_TRIED = 2


def traced_ops(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[str, ...] | None:
    """None if it can't be traced. Arguments that aren't tensors become constants, as they do in a model."""
    places = [index for index, value in enumerate(arguments) if _holds_tensors(value)]

    def with_constants(*tensors: Any) -> Any:
        given = dict(zip(places, tensors, strict=True))
        return function(*(given.get(index, value) for index, value in enumerate(arguments)))

    traced = function if isinstance(function, torch.nn.Module) else with_constants
    try:
        return ops_of(TRACE.convert(traced, [arguments[i] for i in places], {}))
    except Exception:
        # Tracing refuses many things, such as a result that is no tensor. Then nothing is claimed.
        return None


def trace_signatures(
    subject: Subject, signatures: Sequence[Signature], samples: Samples
) -> tuple[Signature, ...]:
    """The signatures, with the traced operators of the first one for which we find values."""
    for index, signature in enumerate(signatures[:MAX_SIGNATURES_TRIED]):
        call = Call(subject, signature.parameters, subject.receiver)
        if "Tensor" in signature.returns and (found := samples.for_call(call, usual_shapes(subject.name))):
            call, expressions = found
            ops = traced_ops(samples.function_of(call), samples.compiler.values(expressions))
            traced = structs.replace(signature, traced_ops=ops)
            return (*signatures[:index], traced, *signatures[index + 1 :])
    return tuple(signatures)


def _holds_tensors(value: object) -> bool:
    return torch.is_tensor(value) or (
        isinstance(value, list) and bool(value) and all(map(torch.is_tensor, value))
    )
