"""A catalog as MyST pages and the HTML that they embed, through Jinja. Imports neither torch nor Sphinx."""
