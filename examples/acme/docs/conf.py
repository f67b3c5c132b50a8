project = "Acme"
extensions = ["myst_parser", "scriptref.sphinxext"]
exclude_patterns = ["_build"]

scriptref_config = "../scriptref.toml"
