"""Record which APIs have an anchor in PyTorch's and Python's documentation.

    pip install nbdev-pytorch nbdev-stdlib
    python tools/update_doc_links.py 2.10

Those two packages (fast.ai, Apache 2.0) are indexes of the sites. Name the release of torch that was indexed.
"""

import argparse
import json
import pkgutil
from collections import defaultdict
from pathlib import Path

from nbdev_pytorch._modidx import d as pytorch_index
from nbdev_stdlib._modidx import d as python_index

from scriptref.catalog.history.ranges import load_history
from scriptref.files import write_file

LINKS = Path(__file__).parents[1] / "generator/scriptref/verdicts/doc_links.json"


def spellings(name: str) -> list[str]:
    """`torch.nn.Flatten` is documented under the module that defines it."""
    if name.startswith("builtins."):
        return [name, name.removeprefix("builtins.")]
    try:
        value = pkgutil.resolve_name(name)
        return [name, f"{value.__module__}.{value.__qualname__}"] if isinstance(value, type) else [name]
    except (ImportError, AttributeError):
        return [name, f"builtins.{name}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release")
    root = f"https://docs.pytorch.org/docs/{parser.parse_args().release}/"
    urls = {
        k: v
        for index in (pytorch_index, python_index)
        for each in index["syms"].values()
        for k, v in each.items()
    }
    patterns = defaultdict(list)
    for name in sorted(load_history().statuses):
        if url := next((urls[each] for each in spellings(name) if each in urls), None):
            url = url.replace("https://pytorch.org/docs/stable/", root)
            short = name.removeprefix("builtins.")
            if "#module-" not in url:
                patterns[url.replace(f"/{short}.html", "/{}.html").replace(f"#{short}", "#{}")].append(name)
    write_file(LINKS, json.dumps(patterns, indent=0, sort_keys=True).encode() + b"\n")


if __name__ == "__main__":
    main()
