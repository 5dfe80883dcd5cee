"""Measure the work cache, and make room in it."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from shrike_avqa.pipeline.work.cache import WorkCache

# Only these folders are ever touched, whatever else SHRIKE_CACHE holds.
SHELVES = {
    "clip": "clips",
    "annotate": "annotators' replies",
    "answer": "annotators' answers to questions",
    "extract": "features",
    "checkpoints": "checkpoints of unfinished training",
    "probe": "checks of videos",
    "digests": "digests of files",
}
REPLIES = ("annotate", "answer")
HOUR, CHECKPOINT_DAYS = 3600, 7


def measure(paths: Iterable[Path]) -> tuple[int, int]:
    """How many files, and how many bytes."""
    sizes = [path.stat().st_size for path in paths]
    return len(sizes), sum(sizes)


def prune(cache: WorkCache, unused_days: float, replies: bool) -> tuple[int, int]:
    """Remove entries, and return how many files and bytes went."""
    now, files, size = time.time(), 0, 0
    for shelf in SHELVES:
        for path in cache.entries(shelf):
            with suppress(FileNotFoundError):  # A running stage may have renamed it.
                facts = path.stat()
                if path.suffix == ".partial":
                    goes = now - facts.st_mtime > HOUR
                else:
                    spared = shelf in REPLIES and not replies
                    # No workspace has a copy of a checkpoint, and its run may yet be resumed.
                    days = max(unused_days, CHECKPOINT_DAYS * (shelf == "checkpoints"))
                    goes = not spared and now - facts.st_mtime >= days * 24 * HOUR
                if goes:
                    path.unlink()
                    files, size = files + 1, size + facts.st_size
    return files, size
