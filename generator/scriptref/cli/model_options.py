"""What `check` and `ops` share."""

import argparse
from pathlib import Path
from typing import Any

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
