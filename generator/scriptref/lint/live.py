"""`lint` on a module or a function of this process."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from scriptref.catalog import Catalog, Target
from scriptref.config.settings import load_config
from scriptref.config.tables import shipped_tables
from scriptref.config.trap_patterns import trap_patterns
from scriptref.files import scratch_folder
from scriptref.lint.records import LintReport
from scriptref.lint.reporting import Deployment, report_of
from scriptref.pipeline import catalog_for


def lint(
    model: Callable[..., Any],
    inputs: tuple[Any, ...] | Iterable[tuple[Any, ...]] | None = None,
    *,
    target: Target | str | Path | None = None,
    torch: str | None = None,
    catalog: Catalog | str | Path | None = None,
) -> LintReport:
    """Every fault in a live module or function, as `scriptref lint` finds them. It is left as it was.

    `inputs` is a tuple of arguments, or a list of such tuples. Raises `InputError` if Python can't run them.
    """
    from scriptref.lint.session import examine_live

    config = load_config(None)
    deployment = Deployment(target, torch, catalog, config)
    deployment.validate()
    known = (
        catalog if isinstance(catalog, Catalog) else catalog_for(Path(catalog) if catalog else None, config)
    )
    examples = (
        []
        if inputs is None
        else [inputs]
        if isinstance(inputs, tuple) or hasattr(inputs, "shape")
        else list(inputs)
    )
    traps = trap_patterns(shipped_tables() + config.tables, known)
    with scratch_folder() as folder:
        return report_of(
            examine_live(model, examples, folder if deployment.is_asked else None, traps), known, deployment
        )
