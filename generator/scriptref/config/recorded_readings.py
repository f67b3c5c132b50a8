"""What the shipped targets' passes leave of the stock probes on one release, kept to speed up a build.

tools/record_readings.py writes the file. A probe that isn't in it is measured.
"""

import hashlib
from collections.abc import Collection

import msgspec

from scriptref.catalog.records import ReadOps, Signature
from scriptref.config.reading import DATA

FILE = DATA / "readings.json"


class RecordedReadings(msgspec.Struct, frozen=True):
    """`probes` maps the key of each to a position in `outcomes`, since many have the same."""

    release: str = ""
    readings: tuple[str, ...] = ()
    outcomes: tuple[tuple[ReadOps, ...], ...] = ()
    probes: dict[str, int] = {}


def key_of(signature: Signature, traced: bool) -> str:
    ops = signature.traced_ops if traced else signature.ops
    return hashlib.sha256(ascii((signature.probe, traced, ops)).encode()).hexdigest()[:12]


def recorded_for(release: str, readings: Collection[str]) -> dict[str, tuple[ReadOps, ...]]:
    """By key. Nothing, unless the file is of this release and has all of these readings."""
    found = msgspec.json.decode(FILE.read_bytes(), type=RecordedReadings)
    if found.release != release or not set(readings) <= set(found.readings):
        return {}
    return {key: found.outcomes[position] for key, position in found.probes.items()}
