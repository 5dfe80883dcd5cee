"""Keep two runs from doing the same work at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def exclusively(path: Path, holder: str, say: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock at `path`, waiting for `holder` if need be. A killed run's lock is freed."""
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for {holder} to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
