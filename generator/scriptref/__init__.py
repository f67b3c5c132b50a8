"""The reference for TorchScript's standard library, measured from the installed torch."""

from scriptref.errors import InputError

__version__ = "0.2.0"
__all__ = ["InputError"]
