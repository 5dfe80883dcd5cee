"""clips/manifest.json: what each clip holds, and which files gave none."""

from pathlib import Path
from typing import Literal

from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.timeline import ClipInfo
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import Record, read_record


class ClipEntry(ClipInfo):
    """One video."""

    source: str  # within the videos folder
    key: str  # of the work cache; it stands for the clip's content in later keys


class Rejected(Record):
    """One file that gave no clip."""

    source: str
    reason: str


class Manifest(Record):
    """The videos by id."""

    format_version: Literal[1] = 1
    sampling: Sampling
    videos: dict[str, ClipEntry]
    rejected: list[Rejected]


def read_manifest(workspace: Workspace) -> Manifest:
    """The workspace's manifest."""
    return read_record(Manifest, workspace.made("clip", "clips", "manifest.json"))


def clip_path(workspace: Workspace, id: str) -> Path:
    """Where a video's clip is."""
    return workspace.artifact("clips", f"{id}.mkv")


def clip_sources(workspace: Workspace, manifest: Manifest) -> list[tuple[str, Path, str]]:
    """Each clip's id, file and key, as `Step.items` takes them."""
    return [(id, clip_path(workspace, id), entry.key) for id, entry in manifest.videos.items()]
