"""`scriptref check`: judge saved models against a target or a release."""

import argparse

from scriptref.cli import model_options
from scriptref.cli.check_text import describe
from scriptref.cli.terminal import progress_bar, say, warn
from scriptref.validate import check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_options.add_arguments(parser, "a saved TorchScript model, or a golden file of operator lists")
    parser.add_argument("--torch", metavar="X.Y", help="refuse a model that this release can't load")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    with progress_bar("Checking") as progress:
        report = check(
            arguments.models, torch=arguments.torch, progress=progress, **model_options.settings(arguments)
        )
    errors = [model.error for model in report.models if model.error]
    for error in errors:
        warn(f"scriptref: error: {model_options.one_line(error)}")
    if text := model_options.as_json(report) if arguments.format == "json" else describe(report):
        say(text)
    return 2 if errors else int(not report.ok)
