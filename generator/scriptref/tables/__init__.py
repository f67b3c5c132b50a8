"""TOML tables, their loader, and the merge that turns observations into a catalog."""
