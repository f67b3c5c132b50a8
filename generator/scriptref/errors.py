"""The one exception that users are meant to see."""


class InputError(Exception):
    """Something that the user gave us can't be used. The message names the file, the place and the cause."""
