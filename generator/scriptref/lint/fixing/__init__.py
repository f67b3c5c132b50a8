"""Making rewrites in a copy of the code, and keeping those that are verified."""
