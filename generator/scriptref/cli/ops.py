"""`scriptref ops`: list the operators of models."""

import argparse

from scriptref.cli import model_options
from scriptref.cli.ops_formats import FORMATS, comparison
from scriptref.cli.terminal import progress_bar, say, warn
from scriptref.validate import list_operators


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_options.add_arguments(
        parser, "a saved TorchScript model, a golden file, or a reference-models file"
    )
    parser.add_argument(
        "--format",
        choices=FORMATS,
        default="text",
        help="a list, a golden file, a target file or a C++ initializer (default: text)",
    )


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Listing") as progress:
        listing = list_operators(arguments.models, progress=progress, **model_options.settings(arguments))
    errors = [entry.error for entry in listing.models.values() if entry.error]
    for error in errors:
        warn(f"scriptref: error: {model_options.one_line(error)}")
    if len(errors) == len(listing.models):
        return 2
    say(FORMATS[arguments.format](listing))
    if listing.target and arguments.format in ("toml", "cpp"):
        warn("\n".join(map(model_options.one_line, comparison(listing.target))))
    return 2 if errors else int(bool(listing.target and listing.target.missing))
