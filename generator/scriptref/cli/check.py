"""`scriptref check`: judge saved models against a target or a release."""

import argparse
import gc
from collections.abc import Callable

from scriptref.cli import check_ci, check_text, model_options
from scriptref.cli.terminal import as_json, progress_bar, report_line, say, warn, write
from scriptref.text import inert
from scriptref.validate import Report, check

FORMATS: dict[str, Callable[[Report], str]] = {
    "text": check_text.describe,
    "json": as_json,
    "markdown": check_ci.markdown,
    "github": check_ci.annotations,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model_options.add_arguments(
        parser, "a saved TorchScript model, a folder of them, or a golden file of operator lists"
    )
    parser.add_argument("--torch", metavar="X.Y", help="refuse a model that this release can't load")
    parser.add_argument(
        "--format",
        choices=FORMATS,
        default="text",
        help="for people, for programs, or for CI (default: text)",
    )


def run(arguments: argparse.Namespace) -> int:
    # Reading a model makes many small objects and no cycles, so the collector would only rescan them.
    gc.freeze()
    gc.set_threshold(100_000)
    with progress_bar("Checking") as progress:
        report = check(
            arguments.models, torch=arguments.torch, progress=progress, **model_options.settings(arguments)
        )
    errors = [model.error for model in report.models if model.error]
    for error in errors:
        warn(f"scriptref: error: {report_line(error)}")
    text = FORMATS[arguments.format](report)
    if arguments.format in ("markdown", "github"):
        # Their readers expect UTF-8, whatever the locale.
        write(f"{inert(text)}\n".encode())
    elif text:
        say(text)
    return 2 if errors else int(not report.ok)
