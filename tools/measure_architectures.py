"""Write the architectures that each target's page judges. With `--check`, only compare."""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import msgspec
from architectures import build_all

from scriptref.backend import compat
from scriptref.config.targets import builtin_targets
from scriptref.files import write_file
from scriptref.models.architectures import FILE, Architecture
from scriptref.validate import Entry, check, list_operators


def entries(paths: list[Path]) -> dict[str, Entry]:
    """Golden entries, each with what every shipped target reads of it."""
    found = list_operators(paths).models
    for target in builtin_targets():
        for name, entry in list_operators(paths, target=target).models.items():
            # Where a target's pass fails, the entry is judged by all of its names, and must be refused too.
            found[name].read_ops.update(entry.read_ops)
    return {
        name: msgspec.structs.replace(each, model_id=None, overloads=None) for name, each in found.items()
    }


def require_same_verdicts(paths: list[Path], found: dict[str, Entry], folder: Path) -> None:
    (golden := folder / "golden.json").write_bytes(msgspec.json.encode({"models": found}))
    for target in builtin_targets():
        verdicts = check([*paths, golden], target=target).models
        for saved, entry in zip(verdicts, verdicts[len(paths) :], strict=False):
            failed = any(each.kind == "pass_failed" for each in saved.findings)
            if saved.ok != entry.ok or not (failed or set(saved.unrecognised) >= set(entry.unrecognised)):
                sys.exit(f"{target} judges {saved.path} otherwise than its entry")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    checking = parser.parse_args().check
    warnings.simplefilter("ignore")
    built = list(build_all())
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for index, each in enumerate(built):
            for how, model in (("traced", each.traced), ("scripted", each.scripted)):
                if model is not None:
                    paths.append(Path(folder, f"{how}{index}.pt"))
                    compat.save(model, str(paths[-1]))
        found = entries(paths)
        require_same_verdicts(paths, found, Path(folder))
    rows = (
        Architecture(each.name, each.origin, found[f"traced{index}"], found.get(f"scripted{index}"))
        for index, each in enumerate(built)
    )
    data = b"[\n" + b",\n".join(map(msgspec.json.encode, rows)) + b"\n]\n"
    print(f"{len(built)} architectures, in {len(paths)} files")
    if checking:
        return int(data != FILE.read_bytes())
    write_file(FILE, data)
    return 0


if __name__ == "__main__":
    sys.exit(main())
