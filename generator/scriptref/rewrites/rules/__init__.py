"""The rewrites, in one module for each kind of code that they change."""
