"""What each real converter, or a replay of it, does with a saved model."""

import contextlib
import io
import re
from dataclasses import dataclass
from typing import Any

import torch
from proof_models import Sample

from scriptref.backend import compat
from scriptref.config.targets import builtin_targets, load_target

_C: Any = torch._C


@dataclass(frozen=True)
class Outcome:
    """What a runtime did: it took the model, lacked the `missing` operators, or had another `error`."""

    missing: frozenset[str] = frozenset()
    error: str = ""
    only_if_dynamic: bool = False


def _failure(error: Exception, lacking: str) -> Outcome:
    """`lacking` matches the words in which a converter names the operators that it lacks."""
    if found := re.search(lacking, str(error)):
        return Outcome(frozenset(found[1].split(", ")))
    return Outcome(error=" ".join(repr(error).split())[:160])


def coreml(sample: Sample) -> Outcome:
    import coremltools
    import numpy as np

    inputs = [
        coremltools.TensorType(shape=each.shape, dtype=np.float32 if each.is_floating_point() else np.int32)
        for each in sample.example
    ]
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            coremltools.convert(
                compat.load(str(sample.path)),
                inputs=inputs,
                convert_to="milinternal",
                minimum_deployment_target=coremltools.target.iOS17,
            )
    except Exception as error:  # Its converters raise what they like.
        return _failure(error, r"PyTorch convert function for op '(.*?)' not implemented")
    return Outcome()


def onnx(sample: Sample, opset: int) -> Outcome:
    """A branch on a size is dropped if that size is fixed, so a scripted model is also tried with none."""
    outcome = _export(sample, opset, {})
    if outcome == Outcome() and sample.kind == "scripted":
        axes = {f"x{index}": list(range(each.dim())) for index, each in enumerate(sample.example)}
        if missing := _export(sample, opset, axes).missing:
            return Outcome(missing, only_if_dynamic=True)
    return outcome


def _export(sample: Sample, opset: int, axes: dict[str, list[int]]) -> Outcome:
    options: dict[str, Any] = {"opset_version": opset, "input_names": list(axes), "dynamic_axes": axes}
    try:
        model = compat.load(str(sample.path))
        torch.onnx.export(model, sample.example, io.BytesIO(), dynamo=False, **options)
    except Exception as error:
        return _failure(error, r"Exporting the operator '(.*?)' to ONNX")
    return Outcome()


def openvino(sample: Sample) -> Outcome:
    """The frontend behind `openvino.convert_model`, which by itself sends no usage data."""
    from openvino import PartialShape
    from openvino.frontend import FrontEndManager
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder
    from openvino.frontend.pytorch.utils import pt_to_ov_type_map

    frontend = FrontEndManager().load_by_framework("pytorch")
    try:
        decoder = TorchScriptPythonDecoder(compat.load(str(sample.path)), example_input=sample.example)
        model = frontend.load(decoder)
        # A scripted method may have more parameters, with defaults.
        for place, example in zip(model.get_inputs(), sample.example, strict=False):
            model.set_partial_shape(place, PartialShape([-1] * example.dim()))
            model.set_element_type(place, pt_to_ov_type_map[str(example.dtype)])
        frontend.convert(model)
    except Exception as error:
        # What follows a failed rule is left unconverted too, and is reported as having no rule.
        failed = re.search(r"Conversion is failed for: .*", str(error))
        return (
            Outcome(error=failed[0])
            if failed
            else _failure(error, r"No conversion rule found for operations: (.*)")
        )
    return Outcome()


def replay_tvm(sample: Sample) -> Outcome:
    """The steps of `from_pytorch` in v0.19.0, up to its search for missing operators, on a real load."""
    module = compat.load(str(sample.path))
    graph = module.graph.copy()
    try:
        _C._jit_pass_onnx_function_substitution(graph)
        if not {value.type().kind() for value in graph.inputs()} & {"TupleType", "ListType"}:
            _C._jit_pass_lower_all_tuples(graph)
    except RuntimeError as error:
        return Outcome(error=repr(error)[:120])
    listed = load_target(builtin_targets()["tvm-relay"]).allowed
    kinds = compat.node_kinds(graph)
    return Outcome(frozenset(it for it in kinds if it not in listed and it.removesuffix("_") not in listed))
