"""Published weights, from the Hugging Face cache or else from the hub."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_url,
    snapshot_download,
    try_to_load_from_cache,
)

from shrike_avqa.errors import InputError

WAIT = 15  # seconds, for a check


class Published(NamedTuple):
    """Files of a repository. The first is a name, and the others may be patterns."""

    repository: str
    files: Sequence[str]
    revision: str | None = None

    def fetch(self, is_whole: Callable[[Path], bool] = Path.is_dir) -> Path:
        """Their folder. The hub is asked only if the cache does not have them whole."""
        if (folder := self._cached()) and is_whole(folder):
            return folder
        # Sub-folders hold sample media and other runtimes' exports.
        patterns: dict[str, Any] = {"allow_patterns": [*self.files], "ignore_patterns": ["*/*"]}
        with self._reaching():
            return Path(snapshot_download(self.repository, revision=self.revision, **patterns))

    def check(self) -> str:
        """Whether they can be had, without downloading them."""
        if self._cached():
            return f"{self.repository} is in the Hugging Face cache"
        with self._reaching():
            address = hf_hub_url(self.repository, self.files[0], revision=self.revision)
            get_hf_file_metadata(address, timeout=WAIT)
        return f"{self.repository} will be downloaded"

    def _cached(self) -> Path | None:
        with self._reaching():
            found = try_to_load_from_cache(self.repository, self.files[0], revision=self.revision)
        return Path(found).parent if isinstance(found, str) else None

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each release of the hub's client has its own HTTP library.
            command = f"hf download {self.repository} --revision {self.revision or 'main'}"
            raise InputError(
                f"{self.repository} is no folder, is not cached, and could not be downloaded "
                f"({str(error).partition(chr(10))[0] or type(error).__name__}). Where the hub can "
                f"be reached, run `{command}`, and copy its cache (HF_HOME) here."
            ) from error
