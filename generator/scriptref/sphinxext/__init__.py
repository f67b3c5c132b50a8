"""The Sphinx extension: `extensions = ["scriptref.sphinxext"]`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata


def setup(app: "Sphinx") -> "ExtensionMetadata":
    # Imported here so that `scriptref build` can find a site unchanged without importing Sphinx.
    from scriptref.sphinxext.extension import register

    return register(app)
