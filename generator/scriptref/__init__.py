"""The reference for TorchScript's standard library, measured from the installed torch."""

from scriptref.errors import InputError

__all__ = ["InputError"]
