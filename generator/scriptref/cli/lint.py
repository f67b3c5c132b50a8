"""`scriptref lint`: list every fault in a model's code, and mend the mechanical ones."""

import argparse
import math
import re
import sys
from functools import cache

from msgspec.structs import replace

from scriptref.catalog import Catalog
from scriptref.cli import lint_formats, options
from scriptref.cli.terminal import as_json, progress_bar, say, warn, write
from scriptref.config.settings import load_config
from scriptref.config.tables import shipped_tables
from scriptref.config.trap_patterns import trap_patterns
from scriptref.errors import InputError
from scriptref.files import scratch_folder
from scriptref.isolation import host
from scriptref.lint import patches, requests
from scriptref.lint.records import LintReport
from scriptref.lint.reporting import Deployment, named, report_of
from scriptref.pipeline import catalog_for

# A Windows path has a colon of its own, and an expression may have any number.
_SUBJECT = re.compile(r"((?:[A-Za-z]:[\\/])?[^:]+):(.*\S.*)", re.DOTALL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "This imports and runs your code."
    parser.add_argument(
        "subject",
        metavar="WHERE:EXPRESSION",
        help='a file or a module, and an expression in it that gives a module or a function: net.py:"Net(4)"',
    )
    parser.add_argument(
        "--inputs",
        action="append",
        default=[],
        metavar="EXPRESSION",
        help='a tuple of arguments, such as "(torch.ones(2, 4),)"; may be repeated',
    )
    mending = parser.add_mutually_exclusive_group()
    mending.add_argument("--diff", action="store_true", help="show the verified rewrites")
    mending.add_argument("--fix", action="store_true", help="apply the verified rewrites")
    parser.add_argument("--format", choices=("text", "json", "github"), default="text")
    parser.add_argument("--target", metavar="NAME_OR_FILE", help="judge the scripted model against a target")
    parser.add_argument("--torch", metavar="X.Y", help="refuse a model that this release can't load")
    parser.add_argument(
        "--timeout",
        type=float,
        default=requests.DEFAULT_SECONDS,
        metavar="SECONDS",
        help="the limit on each import, build, compilation and run (default: %(default)g)",
    )
    options.add_catalog(parser)
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    report, diff = _lint(arguments)
    if arguments.format == "json":
        say(as_json(report))
    elif arguments.format == "github":
        if text := lint_formats.annotations(report):
            say(text)
    elif arguments.diff:
        # Standard output holds nothing but the patch.
        if diff and sys.stdout and sys.stdout.isatty():
            say(report.diff.replace("\r\n", "\n"))
        else:
            write(diff)
        warn(lint_formats.describe(report, bool(arguments.inputs), written=False))
    else:
        say(lint_formats.describe(report, bool(arguments.inputs), written=True))
    return int(not report.ok or report.accepted is False)


def _lint(arguments: argparse.Namespace) -> tuple[LintReport, bytes]:
    if not (subject := _SUBJECT.fullmatch(arguments.subject)):
        raise InputError(f'{arguments.subject}: give WHERE:EXPRESSION, such as net.py:"Net(4)"')
    rewrite = arguments.diff or arguments.fix
    if rewrite and not arguments.inputs:
        raise InputError("--diff and --fix need --inputs, on which each rewrite is verified")
    if not 0 < arguments.timeout < math.inf:
        raise InputError(f"--timeout: {arguments.timeout:g} is not a positive number of seconds")
    config = load_config(arguments.config)
    deployment = Deployment(arguments.target, arguments.torch, arguments.catalog, config)
    deployment.validate()

    @cache
    def catalog() -> Catalog:
        with progress_bar("Asking torch") as progress:
            return catalog_for(arguments.catalog, config, progress)

    with scratch_folder() as folder:
        request = requests.LintRequest(
            where=subject[1],
            expression=subject[2],
            inputs=tuple(arguments.inputs),
            seconds=arguments.timeout,
            rewrite=rewrite,
            save_in=folder if deployment.is_asked else None,
            traps=trap_patterns(shipped_tables() + config.tables, catalog()),
        )
        answer = host.call(requests.examine, request, meanwhile=catalog)
        report = report_of(answer.after if arguments.fix else answer.before, catalog(), deployment)
    if arguments.fix:
        patches.write_all(answer.changes)
    diff = patches.unified_diff(answer.changes)
    return replace(report, fixed=named(answer.fixed, catalog()), diff=diff.decode(errors="replace")), diff
