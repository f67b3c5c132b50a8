"""What `check` and `ops` share."""

import argparse
import json
from pathlib import Path
from typing import Any

import msgspec

from scriptref.cli import options
from scriptref.config.settings import load_config


def add_arguments(parser: argparse.ArgumentParser, models: str) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help=models)
    parser.add_argument(
        "--target",
        metavar="NAME_OR_FILE",
        help="a target's name, a TOML file, or a list of operators as text, JSON or YAML",
    )
    parser.add_argument(
        "--catalog", type=Path, metavar="FILE", help="take targets from this supported-ops.json"
    )
    parser.add_argument(
        "--library",
        action="append",
        default=[],
        metavar="FILE",
        help="load custom operators from a shared library",
    )
    parser.add_argument(
        "--import",
        action="append",
        default=[],
        dest="imports",
        metavar="MODULE",
        help="import a module that registers custom operators",
    )
    options.add_config(parser)


def settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `check` and `list_operators`."""
    return {
        "target": arguments.target,
        "catalog": arguments.catalog,
        "libraries": arguments.library,
        "imports": arguments.imports,
        "config": load_config(arguments.config),
    }


def as_json(value: object) -> str:
    """JSON in ASCII, which `say` leaves as it is."""
    return json.dumps(msgspec.to_builtins(value), indent=2)


def one_line(text: str) -> str:
    """`text` with its line breaks escaped, so that a name in a model can't pose as a line of the report."""
    return "\\n".join(text.splitlines())
