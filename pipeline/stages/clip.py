"""Stage `clip`: decode each source video, once, into a frame and a second of sound a step."""

import os
from pathlib import Path

from shrike_avqa.pipeline.data.manifest import Manifest, Rejected, clip_path
from shrike_avqa.pipeline.data.videos import digest_sources, find_videos
from shrike_avqa.pipeline.tasks.clip import ClipTask
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor, process, report_rejects
from shrike_avqa.pipeline.work.task import Item
from shrike_avqa.pipeline.workspace.paths import Workspace, missing_data
from shrike_avqa.record import write_record


def run(workspace: Workspace, display: Display, executor: Executor) -> None:
    """Write clips/<id>.mkv and the manifest."""
    settings = workspace.settings
    videos, refused = find_videos(workspace.videos)
    total = len(videos) + len(refused)
    if not total and not settings.features.imported:
        raise missing_data(workspace, f"There are no videos in {workspace.videos}.")

    def within(path: Path | str) -> str:
        return os.fsencode(Path(path).relative_to(workspace.videos)).decode(errors="replace")

    task, entries = ClipTask(run=settings.run, sampling=settings.clip.sampling), {}

    def publish(item: Item, result: bytes) -> None:
        entries[item.id], clip = task.unpack(item, result, within(item.path))
        clip_path(workspace, item.id).write_bytes(clip)

    sources, unreadable = digest_sources(videos)
    problems, summary = process(task, task.items(sources), publish, display, executor)
    display.say(summary)

    refused |= unreadable | {videos[id]: reason for id, reason in problems.items()}
    reasons = {within(path): reason for path, reason in sorted(refused.items())}
    manifest = Manifest(
        sampling=task.sampling,
        videos=dict(sorted(entries.items())),
        rejected=[Rejected(source=source, reason=reason) for source, reason in reasons.items()],
    )
    write_record(manifest, workspace.artifact("clips", "manifest.json"))
    note = "artifacts/clips/manifest.json lists them all."
    report_rejects(reasons, total, settings.clip.max_rejected, note, display)
