"""Edits to a source file, and making them."""
