"""Write the list of the `coremltools` target from the installed release. With `--check`, only compare."""

import argparse
import re
import sys

import coremltools
import tomlkit
from coremltools.converters.mil.frontend.torch.torch_op_registry import _TORCH_OPS_REGISTRY
from coremltools.converters.mil.frontend.torch.utils import sanitize_op_kind

from scriptref.config.libraries import shipped_libraries
from scriptref.config.targets import builtin_targets, declared_operator, load_target
from scriptref.files import write_file
from scriptref.models import releases

SOURCE = "https://github.com/apple/coremltools/tree/{}/coremltools/converters/mil/frontend/torch"
REMOVED_BEFORE_LOOK_UP = {"prim::GetAttr"}


def accepted_operators() -> list[str]:
    """Most of the registry's keys have lost their namespace and case, so each known operator is looked up."""
    custom = (declared_operator(schema) for each in shipped_libraries().values() for schema in each.schemas)
    qualified = filter(re.compile(r"\w+::\w+").fullmatch, _TORCH_OPS_REGISTRY.name_to_func_mapping)
    names = {*releases.operators(), *custom, *qualified}
    # The converter cleans a name once when it copies the graph, and again in the look-up.
    found = {name for name in names if _TORCH_OPS_REGISTRY.get_func(sanitize_op_kind(name))}
    return sorted(found | REMOVED_BEFORE_LOOK_UP)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    checking = parser.parse_args().check
    path = builtin_targets()["coremltools"]
    old, names, version = load_target(path), accepted_operators(), coremltools.__version__
    for name in sorted(set(names) ^ set(old.allowed)):
        print(f"{'+' if name in names else '-'} {name}")
    print(f"coremltools {version} accepts {len(names)} operators; the file was for {old.version}")
    if checking:
        return int((version, tuple(names)) != (old.version, old.allowed))
    document = tomlkit.parse(path.read_text(encoding="utf-8"))
    allowed = tomlkit.array()
    allowed.extend(names)
    document.update(version=version, source=SOURCE.format(version), allowed=allowed.multiline(True))
    write_file(path, tomlkit.dumps(document).encode())
    return 0


if __name__ == "__main__":
    sys.exit(main())
