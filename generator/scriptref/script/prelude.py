"""The imports that go before every probe, cut down to those that some code uses."""

import ast
from collections.abc import Collection, Iterable, Iterator

PRELUDE = """\
import cmath
import math
import warnings
from typing import Any, Dict, List, NamedTuple, Optional, Tuple, Union

import torch
import torch.nn.functional as F
from torch import Tensor
"""


def bound_name(alias: ast.alias) -> str:
    """The `F` of `import torch.nn.functional as F`, and the `torch` of `import torch.nn`."""
    return alias.asname or alias.name.partition(".")[0]


def imports_of(used: Collection[str], prelude: Iterable[ast.stmt]) -> Iterator[str]:
    """The lines of `prelude` that import the `used` names, and no others."""
    for statement in prelude:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            origin = f"from {statement.module} " if isinstance(statement, ast.ImportFrom) else ""
            if names := [ast.unparse(alias) for alias in statement.names if bound_name(alias) in used]:
                yield f"{origin}import {', '.join(names)}"
