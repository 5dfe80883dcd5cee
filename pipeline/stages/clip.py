"""Stage `clip`: decode each source video, once, into a frame and a second of sound a step."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.clip import VERSION, make_clip
from shrike_avqa.features.video.source import MAX_BYTES
from shrike_avqa.features.video.timeline import ClipInfo
from shrike_avqa.pipeline.data.guide import missing_data
from shrike_avqa.pipeline.data.manifest import ClipEntry, Manifest, Rejected, clip_path
from shrike_avqa.pipeline.data.videos import find_videos
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.stages.rejects import report_rejects
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.work.pool import usable_cores
from shrike_avqa.pipeline.work.process import process
from shrike_avqa.pipeline.work.step import Item, Problem, Step
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.watch import watch_linked_folders
from shrike_avqa.record import write_record


class ClipStep(Step):
    """Its result is a line of `ClipInfo`, and then the clip's file."""

    name = "clip"
    opens_sources = True

    sampling: Sampling

    @property
    def needs(self) -> Literal["core"]:
        return "core"

    def identity(self) -> object:
        return VERSION, self.sampling.model_dump()

    def compute(self, items: Sequence[Item]) -> Iterator[bytes | Problem]:
        for item in items:
            try:
                yield pack_clip(*make_clip(Path(item.path), self.sampling))
            except UnreadableVideo as error:
                yield Problem(str(error))


def pack_clip(info: ClipInfo, clip: bytes) -> bytes:
    """The step's result."""
    return info.model_dump_json(include=set(ClipInfo.model_fields)).encode() + b"\n" + clip


def unpack_clip(result: bytes) -> tuple[ClipInfo, bytes]:
    """The reverse of `pack_clip`."""
    info, _, clip = result.partition(b"\n")
    return ClipInfo.model_validate_json(info), clip


def digest_sources(videos: dict[str, Path]) -> tuple[list[tuple[str, Path, str]], dict[Path, str]]:
    """Each video's id, file and digest, and the reason for each file that cannot be read."""
    cache, unreadable = WorkCache.default(), {}

    def digest(path: Path) -> str:
        try:
            # The decoder refuses a file past its limit at once; reading it all would take an hour.
            return cache.digest(path) if path.stat().st_size <= MAX_BYTES else "too large"
        except OSError as error:
            if error.filename != str(path):  # The trouble is with the cache.
                raise
            unreadable[path] = f"it cannot be read: {error.strerror}"
        return ""

    with ThreadPoolExecutor(usable_cores()) as threads:
        digests = zip(videos.items(), threads.map(digest, videos.values()), strict=True)
        return [(id, path, found) for (id, path), found in digests if found], unreadable


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write clips/<id>.mkv and the manifest."""
    settings = workspace.settings
    videos, refused = find_videos(workspace.videos)
    total = len(videos) + len(refused)
    if not total and not settings.features.imported:
        raise missing_data(workspace, f"There are no videos in {workspace.videos}.")

    for folder in watch_linked_folders(workspace.root, workspace.videos):
        monitor.say(f"clip: added the linked folder {folder} to this stage's deps in dvc.yaml")

    def within(path: Path | str) -> str:
        return os.fsencode(Path(path).relative_to(workspace.videos)).decode(errors="replace")

    entries = {}

    def publish(item: Item, result: bytes) -> None:
        info, clip = unpack_clip(result)
        clip_path(workspace, item.id).write_bytes(clip)
        entries[item.id] = ClipEntry(**dict(info), source=within(item.path), key=item.key)

    step = ClipStep(run=settings.run, sampling=settings.clip.sampling)
    sources, unreadable = digest_sources(videos)
    problems = process(step, step.items(sources), publish, monitor, workspace.root)

    refused |= unreadable | {videos[id]: reason for id, reason in problems.items()}
    reasons = {within(path): reason for path, reason in sorted(refused.items())}
    manifest = Manifest(
        sampling=step.sampling,
        videos=dict(sorted(entries.items())),
        rejected=[Rejected(source=source, reason=reason) for source, reason in reasons.items()],
    )
    write_record(manifest, workspace.artifact("clips", "manifest.json"))
    note = "artifacts/clips/manifest.json lists them all."
    report_rejects(reasons, total, settings.clip.max_rejected, note, monitor)
