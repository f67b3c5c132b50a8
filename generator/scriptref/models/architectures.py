"""Kinds of model, such as a BERT or a ResNet, measured on small real ones and judged as golden entries."""

from dataclasses import dataclass
from functools import cache

import msgspec

from scriptref.catalog import Target
from scriptref.config.reading import DATA
from scriptref.models.criteria import criteria_for
from scriptref.models.golden import Entry
from scriptref.models.judging import judge_entry
from scriptref.models.records import Verdict

FILE = DATA / "targets" / "facts" / "architectures.json"


class Architecture(msgspec.Struct, frozen=True):
    """`origin` says whose code it is. `scripted` is None if that code doesn't script."""

    name: str
    origin: str
    traced: Entry
    scripted: Entry | None


@dataclass(frozen=True, slots=True)
class JudgedArchitecture:
    name: str
    origin: str
    traced: Verdict
    scripted: Verdict | None


@cache
def architectures() -> tuple[Architecture, ...]:
    """What tools/measure_architectures.py wrote."""
    return msgspec.json.decode(FILE.read_bytes(), type=tuple[Architecture, ...])


def judge_architectures(name: str, target: Target) -> list[JudgedArchitecture]:
    criteria = criteria_for(target, name, None, None)
    return [
        JudgedArchitecture(
            each.name,
            each.origin,
            judge_entry(each.name, each.traced, criteria),
            judge_entry(each.name, each.scripted, criteria) if each.scripted else None,
        )
        for each in architectures()
    ]
