"""`scriptref catalog`: supported-ops.json alone."""

import argparse
from pathlib import Path

from scriptref import pipeline
from scriptref.catalog import dumps, loads
from scriptref.catalog.publishing import is_trimmed_when_published, trimmed
from scriptref.cli import options
from scriptref.cli.terminal import progress_bar, report_notices, write
from scriptref.config.settings import load_config
from scriptref.files import write_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE", help="where to write (default: standard output)")
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config)
    with progress_bar("Asking torch") as progress:
        generated = pipeline.generate(config, progress)
    data = generated.data
    if not config.settings.stdlib and is_trimmed_when_published(catalog := loads(data)):
        data = dumps(trimmed(catalog))
    if arguments.out:
        write_file(arguments.out, data)
    else:
        write(data)
    return report_notices(generated.notices)
