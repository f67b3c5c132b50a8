"""What a runtime needs besides operators: methods to call, its own devices, and bytes that must be absent."""

import re
from collections.abc import Iterator

from scriptref.catalog import Target
from scriptref.models.criteria import Criteria
from scriptref.models.inspection import Inspection, Position, Site
from scriptref.models.origins import Origins
from scriptref.models.records import Finding, Place

_DEVICE_IN_CODE = re.compile(r'torch\.device\("(?!cpu\b)([a-z_]+(?::\d+)?)"\)')


def runtime_findings(origins: Origins, inspection: Inspection, criteria: Criteria) -> Iterator[Finding]:
    if not inspection.failure:
        yield from _methods(inspection, criteria)
    if not (target := criteria.target):
        return
    name = criteria.target_name
    if inspection.read and inspection.read.failure:
        yield Finding("pass_failed", f"{name} runs graph passes first, and {inspection.read.failure}.")
    for device, attribute in origins.archive.devices.items():
        if not _has_device(target, device):
            yield Finding(
                "device",
                f"{_stored(device, attribute)}, and {name} has only {', '.join(target.devices)}.",
                places=(Place(attribute.rpartition(".")[0]),) if attribute else (),
                advice=f"Move the model to {target.devices[0]} before you script or trace it.",
            )
    yield from _searched(origins, inspection, target, name)


def _methods(inspection: Inspection, criteria: Criteria) -> Iterator[Finding]:
    target = criteria.target
    called = [*target.methods, *["forward"] * (target.reads == "forward")] if target else []
    if not inspection.methods:
        yield Finding(
            "no_method", "It has no methods, so there is nothing to call. It may hold only tensors."
        )
    elif lacking := [name for name in dict.fromkeys(called) if name not in inspection.methods]:
        yield Finding(
            "no_method",
            f"{criteria.target_name} calls {', '.join(lacking)}, and the model has only "
            f"{', '.join(inspection.methods)}.",
            methods=tuple(lacking),
        )


def _has_device(target: Target | None, device: str) -> bool:
    return not (target and target.devices) or bool({device, device.partition(":")[0]} & {*target.devices})


def _stored(device: str, attribute: str) -> str:
    return f"Tensors are stored on {device}" + (f" ({attribute} is the first)" if attribute else "")


def device_notes(origins: Origins, target: Target | None) -> Iterator[str]:
    """The devices other than the CPU that no finding has named."""
    stated = bool(target and target.devices)
    for device, attribute in origins.archive.devices.items():
        if device != "cpu" and _has_device(target, device):
            effect = (
                "They have no data"
                if device == "meta"
                else "A build without it needs map_location to load them"
            )
            yield f"{_stored(device, attribute)}." + ("" if stated else f" {effect}.")
    named: dict[str, Position] = {}
    for source in origins.archive.sources.values():
        for found in _DEVICE_IN_CODE.finditer(source.text):
            named.setdefault(found[1], Position(source.record, found.start()))
    for device, position in named.items():
        if not (stated and _has_device(target, device)):
            place = origins.place(Site(position))
            yield (
                f"Its code names the device {device}, at {place.file}:{place.line}. That loads anywhere, "
                "and fails if it is used where there is no such device."
            )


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
