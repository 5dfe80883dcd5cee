"""The work cache: results by key, kept outside every workspace."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from shrike_avqa.errors import InputError

KEY = re.compile("[0-9a-f]{64}")
CHECK_BYTES = hashlib.sha256().digest_size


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
        return cls(
            Path(os.environ.get("SHRIKE_CACHE") or user_cache_path("shrike"))
            .expanduser()
            .absolute()
        )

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
            partial.write_bytes(hashlib.sha256(result).digest() + result)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def entries(self, shelf: str) -> Iterator[Path]:
        """Every file on a shelf, with those that a killed run left half written."""
        # By its name, so that pruning spares a user's own files in a folder of the same name.
        return (path for path in (self.root / shelf).rglob("*") if KEY.match(path.name))

    def file(self, shelf: str, name: str) -> Path:
        """A place for a file that is no entry, such as a lock or a training checkpoint."""
        (self.root / shelf).mkdir(parents=True, exist_ok=True)
        return self.root / shelf / name

    def digest(self, path: Path) -> str:
        """The SHA-256 of a file, read again only after the file has changed."""
        facts = path.stat()
        key = make_key(str(path.absolute()), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
        if known := self.get("digests", key):
            return known.decode()
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.put("digests", key, digest.encode())
        return digest

    def _path(self, shelf: str, key: str) -> Path:
        if not KEY.fullmatch(key):  # Keys also come from files that others made.
            raise InputError(
                f"{key!r} is no key of the work cache. The file that has it is damaged."
            )
        return self.root / shelf / key[:2] / key
