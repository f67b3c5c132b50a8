"""Asks torch. The only code that imports it, and it runs in a host process (see `scriptref.host`)."""
