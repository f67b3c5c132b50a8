"""A user's code: loading it, running it, and what was seen in it."""
