"""Options that several commands share."""

import argparse
from pathlib import Path

from scriptref.cli.terminal import warn
from scriptref.verdicts.notices import Notice


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="the configuration (default: scriptref.toml, or [tool.scriptref] in pyproject.toml)",
    )


def add_catalog(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--catalog", type=Path, metavar="FILE", help="use this supported-ops.json, not the installed torch"
    )


def report(notices: tuple[Notice, ...]) -> int:
    """Print what the merge found, and return the exit status for it."""
    for notice in notices:
        warn(f"scriptref: {'stale table' if notice.fails else 'note'}: {notice.message}")
    return int(any(notice.fails for notice in notices))
