"""Rewrites of a user's source that get it through the compiler, and what each of them assumes."""
