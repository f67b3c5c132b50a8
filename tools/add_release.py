"""Add catalogs to the release history that ships with scriptref: `python tools/add_release.py FILE...`."""

import argparse
from pathlib import Path

from scriptref import InputError
from scriptref.catalog import load
from scriptref.catalog.history.ranges import History, Snapshot
from scriptref.files import write_file

HISTORY = Path(__file__).parents[1] / "generator/scriptref/catalog/history/history.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "catalogs", nargs="+", type=Path, help="made by `scriptref catalog` in a real install"
    )
    history = History.loads(HISTORY.read_bytes())
    try:
        for path in parser.parse_args().catalogs:
            history = history.adding(Snapshot.of(load(path)))
    except InputError as error:
        parser.error(str(error))
    write_file(HISTORY, history.dumps())
    print(f"{HISTORY.name} covers {', '.join(history.releases)}")


if __name__ == "__main__":
    main()
