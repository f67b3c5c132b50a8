"""Asks torch what scripts and how it behaves. All but the records and requests run in a host process."""
