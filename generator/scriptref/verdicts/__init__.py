"""Observations and tables in, a catalog out. Imports no torch."""
