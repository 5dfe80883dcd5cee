"""The work cache: results by key, kept outside every workspace."""

import hashlib
import json
import math
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from shrike_avqa.errors import InputError

KEY = re.compile("[0-9a-f]{64}")
OURS = re.compile(rf"{KEY.pattern}|\.tmp\w{{6}}$")  # or what safetensors was writing
CHECK_BYTES = hashlib.sha256().digest_size
# Only these folders are ever pruned, whatever else SHRIKE_CACHE holds.
SHELVES = {
    "clip": "clips",
    "annotate": "annotators' replies",
    "answer": "annotators' answers to questions",
    "extract": "features",
    "checkpoints": "checkpoints of training",
    "captions": "captions, as zero_shot reads them",
    "probe": "checks of videos",
    "digests": "digests of files",
}
REPLY_SHELVES = ("annotate", "answer")
HOUR, CHECKPOINT_DAYS = 3600, 7
CLOCK_TICK = 2  # seconds, on the coarsest file systems


def make_key(*parts: object) -> str:
    """A digest of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class WorkCache:
    """A file an entry, at `<shelf>/<key[:2]>/<key>`: the SHA-256 of the result, then the result.

    An entry appears whole or not at all, and a damaged one reads as missing.
    """

    root: Path

    @classmethod
    def default(cls) -> "WorkCache":
        """At `SHRIKE_CACHE`, or else in the user's cache folder."""
        root = Path(os.environ.get("SHRIKE_CACHE") or user_cache_path("shrike"))
        return cls(root.expanduser().absolute())

    def get(self, shelf: str, key: str) -> bytes | None:
        """The result, which is marked as used now."""
        path = self._path(shelf, key)
        try:
            with path.open("rb") as file:
                check, result = file.read(CHECK_BYTES), file.read()
        except FileNotFoundError:
            return None
        if hashlib.sha256(result).digest() != check:
            return None
        with suppress(OSError):  # A colleague's entry can be read but not touched.
            os.utime(path)
        return result

    def put(self, shelf: str, key: str, result: bytes) -> None:
        """Store a result."""
        path = self._path(shelf, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                file.writelines([hashlib.sha256(result).digest(), result])
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def entries(self, shelf: str) -> Iterator[Path]:
        """Every file on a shelf, with those that a killed run left half written."""
        # By its name, so that pruning spares a user's own files in a folder of the same name.
        return (path for path in (self.root / shelf).rglob("*") if OURS.match(path.name))

    def link(self, shelf: str, key: str, second: str, result: bytes) -> None:
        """Give an entry a second key, which takes no room where the disk has hard links."""
        self._path(shelf, second).parent.mkdir(exist_ok=True)
        try:
            self._path(shelf, second).hardlink_to(self._path(shelf, key))
        except OSError:
            self.put(shelf, second, result)

    def remove(self, shelf: str, key: str) -> None:
        """Drop an entry, if it is there and is ours to drop."""
        with suppress(OSError):
            self._path(shelf, key).unlink()

    def prune(self, unused_days: float, replies: bool) -> tuple[int, int]:
        """Remove entries, and return how many files and bytes went."""
        now, files, size = time.time(), 0, 0
        for shelf in SHELVES:
            # No workspace has a copy of a checkpoint, and its run may yet be resumed.
            hours = 24 * max(unused_days, CHECKPOINT_DAYS * (shelf == "checkpoints"))
            hours = hours if replies or shelf not in REPLY_SHELVES else math.inf
            for path in self.entries(shelf):
                with suppress(FileNotFoundError):  # A running stage may have renamed it.
                    facts = path.stat()
                    is_half_written = path.suffix == ".partial" or path.name.startswith(".")
                    if now - facts.st_mtime >= HOUR * (1 if is_half_written else hours):
                        path.unlink()
                        files, size = files + 1, size + facts.st_size
        return files, size

    @contextmanager
    def claim(self, key: str) -> Iterator[bool]:
        """Whether this process now has the entry to itself. A killed one's claim is freed."""
        lock = FileLock(self.lock_file(key), blocking=False)
        with suppress(Timeout):
            lock.acquire()
        try:
            yield lock.is_locked
        finally:
            if lock.is_locked:  # At the worst, removing the file lets two runs do one video.
                self.lock_file(key).unlink(missing_ok=True)
                lock.release()

    def lock_file(self, name: str) -> Path:
        """Where runs that share this cache take turns."""
        return self.root / "locks" / name

    def digest(self, path: Path) -> str:
        """The SHA-256 of a file, read again only after the file has changed."""
        start, facts = time.time(), path.stat()
        key = make_key(str(path.absolute()), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
        if known := self.get("digests", key):
            return known.decode()
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        # Another write within the same tick would leave the file's times as they are.
        if start - facts.st_ctime > CLOCK_TICK and path.stat().st_ctime_ns == facts.st_ctime_ns:
            self.put("digests", key, digest.encode())
        return digest

    def digest_all(self, path: Path) -> list[tuple[str, str]]:
        """The name and digest of a file, or of each file in a folder; none if there is none."""
        files = filter(Path.is_file, [path, *sorted(path.glob("[!.]*"))])
        return [(file.name, self.digest(file)) for file in files]

    def _path(self, shelf: str, key: str) -> Path:
        if not KEY.fullmatch(key):  # Keys also come from files that others made.
            raise InputError(
                f"{key!r} is no key of the work cache. The file that has it is damaged."
            )
        return self.root / shelf / key[:2] / key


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
