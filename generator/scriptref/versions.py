"""Releases: the `2.13` of `2.13.0+cpu`."""

import re
from functools import cache


@cache
def release_key(version: str) -> tuple[int, int]:
    """What orders releases, given a release or a whole version."""
    match = re.match(r"(\d+)\.(\d+)", version)
    if not match:
        raise ValueError(f"{version!r} is not a torch version")
    return int(match[1]), int(match[2])


def release_of(version: str) -> str:
    return "{}.{}".format(*release_key(version))
