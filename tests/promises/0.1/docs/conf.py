extensions = ["scriptref.sphinxext"]
html_theme = "scriptref"
scriptref_config = "../scriptref.toml"
scriptref_catalog = "../catalog.json"
scriptref_pages = "generated"
