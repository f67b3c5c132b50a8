"""`scriptref ops`: list the operators of models, or add them to a target file."""

import argparse
from pathlib import Path
from typing import Any

from scriptref.cli import model_options
from scriptref.cli.ops_formats import FORMATS, comparison
from scriptref.cli.ops_toml import as_toml
from scriptref.cli.ops_update import update
from scriptref.cli.terminal import progress_bar, report_line, say, warn, write
from scriptref.config.targets import load_target
from scriptref.errors import InputError
from scriptref.models import releases
from scriptref.models.settings import open_catalog, target_as_written
from scriptref.validate import Listing, list_operators


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_options.add_arguments(
        parser, "a saved TorchScript model, a folder of them, a golden file, or a reference-models file"
    )
    parser.add_argument(
        "--format",
        choices=[*FORMATS, "toml"],
        help="a list, a golden file, a C++ initializer or a target file (default: text)",
    )
    parser.add_argument(
        "--update", type=Path, metavar="TARGET.toml", help="add what the models need to this target file"
    )
    parser.add_argument(
        "--record", action="store_true", help="with --update: also add the models to its [models] table"
    )
    parser.add_argument(
        "--check", action="store_true", help="with --update: write nothing, and fail if the file is stale"
    )


def run(arguments: argparse.Namespace) -> int:
    settings = model_options.settings(arguments)
    settings["catalog"] = open_catalog(settings["catalog"])
    if arguments.update:
        return _update(arguments, settings)
    if arguments.check or arguments.record:
        raise InputError(f"--{'check' if arguments.check else 'record'} needs --update TARGET.toml")
    listing = _list(arguments, settings)
    if not listing.needs:
        return 2
    if arguments.format == "toml":
        table = arguments.target and target_as_written(
            arguments.target, settings["catalog"], settings["config"]
        )
        # TOML is UTF-8, whatever the terminal's encoding.
        write(as_toml(listing, table or None).encode())
    else:
        say(FORMATS[arguments.format or "text"](listing))
    if listing.target and arguments.format in ("toml", "cpp"):
        warn("\n".join(map(report_line, comparison(listing, listing.target))))
    return 2 if listing.errors else int(bool(listing.target and listing.target.missing))


def _update(arguments: argparse.Namespace, settings: dict[str, Any]) -> int:
    path = arguments.update
    if arguments.target or arguments.format:
        raise InputError("--update names the target and prints a report; leave out --target and --format")
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: only a .toml file can be updated; make one with --format toml")
    table, catalog = load_target(path), settings["catalog"]
    target = table.spell_out(
        catalog.operators if catalog and catalog.whole_registry else releases.operators()
    )
    listing = _list(arguments, settings | {"target": target})
    if listing.errors or listing.target is None:
        raise InputError(f"{path}: is unchanged, since not every model could be listed")
    return update(path, table, listing, listing.target, record=arguments.record, check=arguments.check)


def _list(arguments: argparse.Namespace, settings: dict[str, Any]) -> Listing:
    with progress_bar("Listing") as progress:
        listing = list_operators(arguments.models, progress=progress, **settings)
    for error in listing.errors:
        warn(f"scriptref: error: {report_line(error)}")
    return listing
