"""Write the list of the `coremltools` target from the installed release. With `--check`, only compare."""

import re
import sys

import coremltools
from coremltools.converters.mil.frontend.torch.torch_op_registry import _TORCH_OPS_REGISTRY
from coremltools.converters.mil.frontend.torch.utils import sanitize_op_kind
from operator_list import known_operators, write_list

SOURCE = "https://github.com/apple/coremltools/tree/{}/coremltools/converters/mil/frontend/torch"
REMOVED_BEFORE_LOOK_UP = {"prim::GetAttr"}


def accepted_operators() -> set[str]:
    """Most of the registry's keys have lost their namespace and case, so each known operator is looked up."""
    qualified = filter(re.compile(r"\w+::\w+").fullmatch, _TORCH_OPS_REGISTRY.name_to_func_mapping)
    names = {*known_operators(), *qualified}
    # The converter cleans a name once when it copies the graph, and again in the look-up.
    return {
        name for name in names if _TORCH_OPS_REGISTRY.get_func(sanitize_op_kind(name))
    } | REMOVED_BEFORE_LOOK_UP


if __name__ == "__main__":
    version = coremltools.__version__
    sys.exit(
        write_list(
            "coremltools", __doc__, accepted_operators(), version=version, source=SOURCE.format(version)
        )
    )
