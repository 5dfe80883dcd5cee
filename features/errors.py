"""Errors that are the input's fault and not the program's."""


class InputError(Exception):
    """Something the user can put right. The message gives the cause and the remedy."""


class UnreadableVideo(InputError):
    """One video cannot be used; the others go on. The message gives the cause, not the name."""
