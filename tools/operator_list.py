"""What the tools that take a target's list from an installed converter share."""

import argparse
import tomllib
from collections.abc import Iterable
from typing import Any

import tomlkit

from scriptref.config.libraries import shipped_libraries
from scriptref.config.targets import builtin_targets, declared_operator
from scriptref.files import write_file
from scriptref.models import releases


def known_operators() -> set[str]:
    """Those of every measured release, and of the libraries whose schemas ship with scriptref."""
    custom = (declared_operator(schema) for each in shipped_libraries().values() for schema in each.schemas)
    return {*releases.operators(), *custom}


def write_list(target: str, description: str | None, names: Iterable[str], **keys: Any) -> int:
    """Write `allowed` and some other keys of a shipped target. With `--check`, only compare them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--check", action="store_true")
    path, allowed = builtin_targets()[target], sorted(names)
    text = path.read_text(encoding="utf-8")
    old = tomllib.loads(text)
    for name in sorted(set(allowed) ^ set(old["allowed"])):
        print(f"{'+' if name in allowed else '-'} {name}")
    print(f"{target} {keys['version']} accepts {len(allowed)} operators; the file was for {old['version']}")
    if parser.parse_args().check:
        return int(any(old.get(key) != value for key, value in (keys | {"allowed": allowed}).items()))
    document, array = tomlkit.parse(text), tomlkit.array()
    array.extend(allowed)
    document.update(keys, allowed=array.multiline(True))
    write_file(path, tomlkit.dumps(document).encode())
    return 0
