import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "src"))

project = "Acme"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "scriptref.sphinxext"]
exclude_patterns = ["_build"]
autodoc_typehints = "none"
autodoc_inherit_docstrings = False

scriptref_config = "../scriptref.toml"
scriptref_badges = True
scriptref_baseline = "../baseline.json"
