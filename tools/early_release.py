"""Measure what torch 1.13 loads: `python tools/early_release.py PYTHON`, where that Python has torch 1.13."""

import argparse
import json
import subprocess

from scriptref.catalog.history.ranges import load_history
from scriptref.files import write_file
from scriptref.models import early_release

ASK = """
import json, torch
torch.jit.CompilationUnit("def f(x):\\n    return x.shape, x.size(0)\\n").f(torch.ones(1))
schemas = [str(each) for each in torch._C._jit_get_all_schemas()]
print(json.dumps([torch.__version__, schemas + [name for name in dir(torch) if name.endswith("Storage")]]))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    version, names = json.loads(subprocess.check_output([parser.parse_args().python, "-c", ASK]))
    if not version.startswith(early_release.RELEASE):
        parser.error(f"that Python has torch {version}")
    history = load_history()
    oldest = history.snapshot(history.releases[0])
    later = {*oldest.storages, *(schema for each in oldest.operators.values() for schema in each)}
    lacks, adds = sorted(later.difference(names)), sorted(it for it in set(names) - later if "::" in it)
    text = json.dumps({"torch_version": version, "lacks": lacks, "adds": adds}, indent=1)
    write_file(early_release.FILE, f"{text}\n".encode())
    print(f"torch {version} lacks {len(lacks)} schemas of {oldest.torch_version}, and adds {len(adds)}")


if __name__ == "__main__":
    main()
