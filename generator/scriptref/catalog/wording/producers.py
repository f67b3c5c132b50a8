"""The order in which to name the APIs that produce an operator, and how to spell them."""

import tomllib
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from scriptref.catalog.history.ranges import load_history
from scriptref.catalog.records import Catalog

_HOMES = ("torch", "torch.nn.functional", "torch.Tensor", "torch.nn")
"""Where models mostly take their functions from."""


class ProducerTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`likeliest` maps an operator to APIs, each with the code that makes it. `syntax` has code for any."""

    likeliest: dict[str, dict[str, str]]
    syntax: dict[str, str]


def by_directness(operator: str, apis: Iterable[str], catalog: Catalog | None = None) -> tuple[str, ...]:
    """The likeliest source first: what the table names, a namesake, and then what lowers to little else.

    That is counted in the shipped history, so that torch's own APIs have one order with and without a
    catalog. `catalog` counts for the APIs of a user's library.
    """
    own = operator.partition("::")[2]
    likeliest = list(producer_table().likeliest.get(operator, ()))
    bare = _bare(own)

    def remoteness(name: str) -> tuple[int, int, int, int, str]:
        home, _, last = name.rpartition(".")
        place = _HOMES.index(home) if home in _HOMES else len(_HOMES) + (not name.startswith("torch."))
        if name in likeliest:
            return 0, likeliest.index(name), 0, 0, name
        if last == own or bare in (_bare(last), _bare(home.rpartition(".")[2] + last)):
            return 1, place >= len(_HOMES) and last != own, last != own, place, name
        # A piece of syntax stands for many probes, and an operator that the table omits is not its own.
        return 2, last.startswith("_") or home == "syntax", _operator_count(name, catalog), place, name

    return tuple(sorted(apis, key=remoteness))


def spelled(operator: str, api: str) -> str:
    """A producer as people write it, such as `x[idx]` for `syntax.index_advanced`. Mostly, its name."""
    table = producer_table()
    return table.likeliest.get(operator, {}).get(api) or table.syntax.get(api, api)


@cache
def producer_table() -> ProducerTable:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), ProducerTable)


def _bare(name: str) -> str:
    """What `max_pool2d` shares with `MaxPool2d`, and `relu_` with `relu`."""
    return name.replace("_", "").lower()


def _operator_count(name: str, catalog: Catalog | None) -> int:
    if name in _measured_counts() or not (catalog and name in catalog.apis):
        return _measured_counts()[name]
    return len({each for signature in catalog.apis[name].signatures for each in signature.ops})


@cache
def _measured_counts() -> Counter[str]:
    return Counter(name for names in load_history().producers.values() for name in names)
