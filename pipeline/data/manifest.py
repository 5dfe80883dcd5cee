"""clips/manifest.json: what each clip holds, and which files gave none."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.timeline import ClipInfo
from shrike_avqa.pipeline.data.videos import video_id
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import Record, read_record


class ClipEntry(ClipInfo):
    """One video."""

    source: str  # within the videos folder
    key: str  # of the work cache
    digest: str | None = None  # of the source; format 1 has none
    since: int = 1  # the oldest version of the reader that gives this very clip

    def content(self, sampling: Mapping[str, object]) -> str:
        """Stands for the clip in later keys, and outlasts a new reader that does not change it."""
        return clip_key(self.digest, self.since, sampling) if self.digest else self.key


class Rejected(Record):
    """One file that gave no clip."""

    source: str
    reason: str


class Manifest(Record):
    """The videos by id."""

    format_version: Literal[1, 2] = 2
    sampling: Sampling
    videos: dict[str, ClipEntry]
    rejected: list[Rejected]

    @property
    def rejected_ids(self) -> dict[str, str]:
        """Each with its reason."""
        return {video_id(Path(file.source)): file.reason for file in self.rejected}


def clip_key(digest: str, version: int, sampling: Mapping[str, object]) -> str:
    """The key of a source's clip, as made by that version of the reader."""
    return make_key(make_key("clip", (version, sampling)), digest)


def released_samplings(sampling: Sampling) -> list[dict[str, object]]:
    """Release 0.1.0 had `segments` in every key: this number of them, or the default."""
    return [sampling.model_dump() | {"segments": count} for count in {sampling.segments, 10}]


def read_manifest(workspace: Workspace) -> Manifest:
    """The workspace's manifest."""
    return read_record(Manifest, workspace.made("clip", "clips", "manifest.json"))


def clip_path(workspace: Workspace, id: str) -> Path:
    """Where a video's clip is."""
    return workspace.artifact("clips", f"{id}.mkv")
