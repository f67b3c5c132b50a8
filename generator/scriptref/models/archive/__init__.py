"""Reads a saved model's zip file, code and pickles, with no torch and within limits."""
