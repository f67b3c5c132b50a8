"""Compiles a saved model's code and walks its graphs. The part of `models` that imports torch."""
