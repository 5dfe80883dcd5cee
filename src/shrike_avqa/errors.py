"""The failures that a user can put right, as against the program's own faults."""

import errno


class InputError(Exception):
    """Something the user can put right. The message gives the cause and the remedy."""


class UnreadableVideo(InputError):
    """One video cannot be used; the others go on. The message gives the cause, not the name."""


def cause_of(error: BaseException) -> str | None:
    """The cause and the remedy, or None for a fault that deserves its traceback."""
    if isinstance(error, InputError):
        return str(error)
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if full or getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return (
            f"The disk is full ({error}). Free some space and run again; finished work is kept. "
            "`shrike cache prune --older-than 30` drops what has not been used for a month."
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if type(error).__name__ == "OutOfMemoryError":  # Importing torch would slow every command.
        return (
            "The GPU's memory ran out. Free it, or lower run.frame_batch or the stage's batch_size."
        )
    return None
