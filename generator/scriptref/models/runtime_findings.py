"""What a runtime needs besides operators: methods to call, its own devices, and bytes that must be absent."""

from collections.abc import Iterator

from scriptref.catalog import Target
from scriptref.models.criteria import Criteria
from scriptref.models.description import Description, FixedDevice, Place, TrainingCode
from scriptref.models.host_calls import judge_calls
from scriptref.models.inspection import Inspection
from scriptref.models.origins import Origins
from scriptref.models.records import Finding, ModelWarning, Remark


def judge_description(model: Description, criteria: Criteria, compiled: bool = True) -> Iterator[Remark]:
    """The methods of a model that wasn't `compiled` aren't known."""
    target = criteria.target
    if compiled:
        yield from _methods([method.name for method in model.methods], criteria)
    if target:
        yield from judge_calls(model.methods, target.calls, criteria.target_name)
    for device, attribute in model.devices.items():
        yield from _stored(device, attribute, criteria)
    for fixed in model.fixed_devices:
        yield from _fixed(fixed, criteria)
    yield from map(_training, model.training)


def _methods(methods: list[str], criteria: Criteria) -> Iterator[Finding]:
    called = criteria.target.called if criteria.target else ()
    if not methods:
        yield Finding(
            "no_method", "It has no methods, so there is nothing to call. It may hold only tensors."
        )
    elif lacking := [name for name in called if name not in methods]:
        yield Finding(
            "no_method",
            f"{criteria.target_name} calls {', '.join(lacking)}, and the model has only "
            f"{', '.join(methods)}.",
            methods=tuple(lacking),
        )


def _lacks(target: Target, device: str) -> bool:
    """`cuda` covers `cuda:0`. Code that says only `cuda` means whichever the runtime has."""
    kinds = {each.partition(":")[0] for each in target.devices}
    return (
        bool(target.devices)
        and device not in kinds
        and not {device, device.partition(":")[0]} & {*target.devices}
    )


def _stored(device: str, attribute: str, criteria: Criteria) -> Iterator[Remark]:
    target = criteria.target
    stored = f"Tensors are stored on {device}" + (f" ({attribute} is the first)" if attribute else "")
    if target and _lacks(target, device):
        yield Finding(
            "device",
            f"{stored}, and {criteria.target_name} has only {', '.join(target.devices)}.",
            places=(Place(attribute.rpartition(".")[0]),) if attribute else (),
            advice=f"Move the model to {target.devices[0]} before you script or trace it.",
        )
    elif device != "cpu" and target and target.devices:
        yield f"{stored}."
    elif device != "cpu":
        effect = (
            "They have no data" if device == "meta" else "A build without it needs map_location to load them"
        )
        yield f"{stored}. {effect}."


def _fixed(fixed: FixedDevice, criteria: Criteria) -> Iterator[Remark]:
    target, device = criteria.target, fixed.device
    puts = f"{fixed.method} puts tensors on {device}" + ("" if fixed.always else " in a branch or a loop")
    if target and _lacks(target, device):
        lack = f"{puts}, and {criteria.target_name} has only {', '.join(target.devices)}."
        if fixed.always and (not target.called or fixed.method in target.called):
            advice = f"Take the device from an input, and script or trace the model on {target.devices[0]}."
            yield Finding("device", lack, places=fixed.places, advice=advice, methods=(fixed.method,))
        else:
            yield ModelWarning("fixed_device", f"{lack} It fails if that code runs.", fixed.places)
    # Where there is one device, no input can be on another.
    elif not (target and target.devices == (device,)):
        effect = "Moving the model or loading it with map_location doesn't change that."
        yield ModelWarning("fixed_device", f"{puts}, wherever its inputs are. {effect}", fixed.places)


def _training(code: TrainingCode) -> ModelWarning:
    operators = ", ".join(code.operators)
    if code.fixed:
        attention = [name for name in code.operators if "scaled_dot_product" in name]
        message = f"Training mode is fixed in the code of {operators}, and eval() won't change it."
        message += " Call eval() before you trace"
        if len(attention) < len(code.operators):
            message += ", and pass training=self.training to functions such as F.dropout"
        message += ", and give attention dropout_p=0.0 unless self.training." if attention else "."
    else:
        message = f"It was saved in training mode, which affects {operators} unless the host calls eval()."
    return ModelWarning("training_mode", message, code.places)


def file_findings(origins: Origins, inspection: Inspection, criteria: Criteria) -> Iterator[Finding]:
    """What only the saved file can show."""
    if target := criteria.target:
        name = criteria.target_name
        if inspection.read and inspection.read.failure:
            yield Finding("pass_failed", f"{name} runs graph passes first, and {inspection.read.failure}.")
        yield from _searched(origins, inspection, target, name)


def _searched(
    origins: Origins, inspection: Inspection, target: Target, name: str | None
) -> Iterator[Finding]:
    # The search reads every weight, and would only find again the hooks that refuse the model already.
    if not target.refused_bytes or (target.refuses_state_hooks and inspection.state_hooks):
        return
    container = origins.container()
    found = container.search([text.encode() for text in target.refused_bytes])
    for text, record in sorted(found.items()):
        advice = None
        if record.endswith(".debug_pkl"):
            advice = (
                "That record holds your Python source, with its comments. Remove the word, and save again."
            )
        message = f"The record {record} holds the bytes {text.decode()}, which {name} refuses in any record."
        yield Finding("refused_bytes", message, advice=advice)
    if container.strays:
        yield Finding(
            "refused_bytes",
            f"{name} searches every record, and torch can't list those of an archive that has one outside "
            f"the model's folder, as {container.strays[0]} is.",
            advice="Use the file as torch.jit.save wrote it, or delete that record.",
        )
