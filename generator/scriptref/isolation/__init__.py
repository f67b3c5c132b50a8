"""Running torch away from the caller: a host process, and workers in which a crash costs one job."""
