"""The exceptions that reach a user."""


class InputError(Exception):
    """Something that the user gave us can't be used. The message names the file, the place and the cause."""


class InternalError(RuntimeError):
    """scriptref's own code failed in another process. The message has that process's traceback."""
