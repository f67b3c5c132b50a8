"""The manual, with the reference generated into `reference/`."""

project = html_title = "scriptref"
extensions = ["myst_parser", "scriptref.sphinxext"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
scriptref_config = {"templates": ["_templates"]}

html_theme = "scriptref"
html_copy_source = False
html_show_copyright = False
html_use_index = False
