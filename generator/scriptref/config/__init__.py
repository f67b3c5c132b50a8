"""What users and scriptref keep in TOML: settings, table rows and targets. Ours are in `data`."""
