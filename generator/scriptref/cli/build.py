"""`scriptref build`: the reference as a site of its own."""

import argparse
import functools
import hashlib
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from scriptref import cache, pipeline
from scriptref.cli import options
from scriptref.cli.terminal import progress_bar, report_notices, say
from scriptref.config.settings import load_config
from scriptref.files import read_text
from scriptref.render.publish import check_writable, intact_manifest, publish
from scriptref.render.template_folders import template_folders, template_stamps

if TYPE_CHECKING:
    from scriptref.sphinxext.standalone import SiteBuilder

_SITE_BUILDERS = ("sphinx", "furo", "myst_parser", "docutils", "jinja2", "pygments")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("site"), metavar="DIR", help="where the site goes (default: site)"
    )
    options.add_catalog(parser)
    options.add_config(parser)


def run(arguments: argparse.Namespace) -> int:
    config, out = load_config(arguments.config), arguments.out
    title, folders = config.settings.title, template_folders(config)
    check_writable(out)
    with ExitStack() as stack:

        @functools.cache
        def site() -> "SiteBuilder":
            from scriptref.sphinxext.standalone import open_site

            return stack.enter_context(open_site(title, folders))

        inputs = [title, template_stamps(folders), cache.installation(_SITE_BUILDERS, sys.path)]
        if arguments.catalog:
            generated = pipeline.Generated(read_text(arguments.catalog).encode())
        else:
            with progress_bar("Asking torch") as progress:
                generated = pipeline.generate(config, progress, meanwhile=site)
        # The entry holds the manifest that these inputs gave last time.
        built = cache.entry("sites", cache.key(hashlib.sha256(generated.data).hexdigest(), inputs))
        if intact_manifest(out) != built.read():
            with progress_bar("Writing the site"):
                built.write(publish(out, site().build(generated.data, str(arguments.catalog or "catalog"))))
    say(str(out / "index.html"))
    return report_notices(generated.notices)
