"""Saved models, whole: reading, inspecting, load ranges, `check` and `ops`."""
