project = "Acme"
extensions = ["scriptref.sphinxext"]
exclude_patterns = ["_build"]

scriptref_config = "../scriptref.toml"
