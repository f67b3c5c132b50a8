"""What the extension adds to Sphinx, and when each part of it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.util.typing import ExtensionMetadata

from scriptref.catalog.storage import CATALOG_FILE, SCHEMA_FILE, json_schema
from scriptref.files import write_file
from scriptref.render.finder import INDEX_FILE, index_script
from scriptref.render.layout import STOCK
from scriptref.sphinxext import fragments, settings
from scriptref.sphinxext.directives import DIRECTIVES
from scriptref.sphinxext.domain import ScriptrefDomain, domain_of
from scriptref.sphinxext.source import stop_on_bad_input

THEME = "scriptref"


def register(app: Sphinx) -> ExtensionMetadata:
    app.setup_extension("myst_parser")
    settings.declare(app)
    app.add_domain(ScriptrefDomain)
    for name, directive in DIRECTIVES.items():
        app.add_directive_to_domain(ScriptrefDomain.name, name, directive)
    app.add_node(fragments.fragment, html=(fragments.write_html, None))
    app.add_post_transform(fragments.ResolveFragments)
    app.add_html_theme(THEME, str(STOCK / "theme"))
    app.add_css_file("scriptref.css")
    app.add_js_file("scriptref.js", loading_method="defer")
    app.connect("config-inited", _check)
    app.connect("builder-inited", _start)
    app.connect("env-get-outdated", _outdated)
    app.connect("env-updated", _relinked)
    app.connect("html-page-context", _collapse_navigation, priority=400)
    app.connect("build-finished", _write_files)
    return {"env_version": 1, "parallel_read_safe": True}


def _check(app: Sphinx, config: Config) -> None:
    with stop_on_bad_input():
        settings.check(app)


def _start(app: Sphinx) -> None:
    with stop_on_bad_input():
        domain_of(app.env).attach(settings.source_from(app), app.builder)


def _outdated(app: Sphinx, env: BuildEnvironment, *_: set[str]) -> set[str]:
    with stop_on_bad_input():
        return domain_of(env).outdated()


def _relinked(app: Sphinx, env: BuildEnvironment) -> set[str]:
    with stop_on_bad_input():
        return domain_of(env).relinked()


def _collapse_navigation(
    app: Sphinx, page: str, template: str, context: dict[str, Any], tree: object
) -> None:
    """furo parses the whole navigation tree for each page. Ours has only the open branch, less parts."""
    if app.config.html_theme == THEME:
        toctree: Callable[..., str] = context["toctree"]
        context["toctree"] = lambda **options: toctree(**options | {"collapse": True, "maxdepth": 2})


def _write_files(app: Sphinx, error: Exception | None) -> None:
    builder, domain = app.builder, domain_of(app.env)
    if error or not isinstance(builder, StandaloneHTMLBuilder):
        return

    def url_of(name: str) -> str | None:
        home = domain.home(name)
        return None if home is None else builder.get_target_uri(home).partition("#")[0]

    files = {f"_static/{path.name}": path.read_bytes() for path in (STOCK / "static").iterdir()}
    with stop_on_bad_input():
        if domain.in_use:
            files[f"_static/{INDEX_FILE}"] = index_script(domain.source.reference, url_of)
            files[CATALOG_FILE] = domain.source.data
            files[SCHEMA_FILE] = json_schema()
        for name, data in files.items():
            write_file(Path(app.outdir) / name, data)
