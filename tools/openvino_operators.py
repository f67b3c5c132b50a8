"""Write the list of the `openvino` target from the installed release. With `--check`, only compare.

OpenVINO's converter sends usage data. Its frontend, which is all that this uses, does not.
"""

import re
import sys
from pathlib import Path

import openvino
import torch
from openvino.frontend import FrontEndManager
from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder
from operator_list import known_operators, write_list

from scriptref.backend.passes import UNPACKED

SOURCE = "https://github.com/openvinotoolkit/openvino/tree/{}/src/frontends/pytorch"
NO_RULE = re.compile(r"No conversion rule found for operations: (.*)")


def named_operators() -> set[str]:
    """The frontend can't list its rules, but its library holds each name that a rule or a pass matches."""
    [library] = Path(openvino.__file__).parent.glob("libs/*openvino_pytorch_frontend*")
    return {name.decode() for name in re.findall(rb"(?<=\0)\w+::\w+(?=\0)", library.read_bytes())}


def has_rule(operator: str) -> bool:
    """Convert a graph of one such node. Its arguments are wrong, so a rule fails, but in other words."""
    graph = torch._C.Graph()
    graph.registerOutput(graph.insertNode(graph.create(operator, [graph.addInput()])).output())
    decoder = TorchScriptPythonDecoder(torch.nn.Module(), graph, alias_db=torch._C.Graph().alias_db())
    frontend = FrontEndManager().load_by_framework("pytorch")
    try:
        frontend.convert(frontend.load(decoder))
    except Exception as error:  # It raises several types.
        return not NO_RULE.search(str(error))
    return True


def accepted_operators() -> set[str]:
    """Short names are compiled into the library's code, and in-place rules derived, so each is also tried."""
    known = known_operators()
    ruled = set(filter(has_rule, known))
    # The others are resolved by its later passes, some of them only where their results are unpacked.
    resolved = (named_operators() & known) - ruled - {*UNPACKED}
    return ruled | resolved | ({f"{name}_" for name in resolved} & known)


if __name__ == "__main__":
    version = openvino.__version__.partition("-")[0]
    if has_rule("aten::no_such_operator") or not has_rule("aten::relu"):
        sys.exit("this release words a missing rule in another way")
    sys.exit(
        write_list("openvino", __doc__, accepted_operators(), version=version, source=SOURCE.format(version))
    )
