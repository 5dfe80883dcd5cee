"""What the pipeline itself costs a video: hashing, keys, workers, the cache and the outputs."""

import time
from collections import deque
from pathlib import Path

from benchmarks.commands import scratch, time_stage
from benchmarks.measure import Row
from shrike_avqa.pipeline.data.manifest import clip_path, read_manifest
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.data.videos import find_videos
from shrike_avqa.pipeline.tasks.annotate import AnnotateTask
from shrike_avqa.pipeline.tasks.clip import ClipTask
from shrike_avqa.pipeline.tasks.extract import ExtractTask
from shrike_avqa.pipeline.workspace.create import create_workspace
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import preset_changes
from tests.features.video.fixtures import write_video
from tests.workspaces import build_tiny_clip, tiny_annotator

FEW, MANY = 1_000, 10_000
STAGES = ("clip", "annotate", "extract")


def _workspace(root: Path, clip: Path, video: bytes, numbers: range) -> Workspace:
    tiny = {"features.vision": str(clip), **tiny_annotator(clip), "run.workers": 1}
    workspace = create_workspace(root, preset_changes(["laptop"]) | tiny)
    for number in numbers:  # An MP4's `free` box makes each file's content its own.
        (workspace.videos / f"{number}.mp4").write_bytes(video + b"\0\0\0\x10free%08d" % number)
    return workspace


def _bare_seconds(workspace: Workspace, stage: str) -> float:
    """The same task's work in a plain loop that keeps nothing, its model loaded beforehand."""
    settings, manifest = workspace.settings, read_manifest(workspace)
    task: ClipTask | AnnotateTask | ExtractTask
    if stage == "clip":
        task = ClipTask(run=settings.run, sampling=manifest.sampling)
        items = task.items(
            [(id, path, id) for id, path in find_videos(workspace.videos).videos.items()]
        )
    elif stage == "annotate":
        task = AnnotateTask(run=settings.run, settings=settings.annotate)
        clips = {id: (clip_path(workspace, id), clip) for id, clip in manifest.videos.items()}
        items = task.clip_items(clips, manifest.sampling)
    else:
        recipe = recipe_of(settings.features, manifest.sampling)
        task = ExtractTask(run=settings.run, settings=settings.features, recipe=recipe)
        items = task.clip_items(
            {clip_path(workspace, id): entry for id, entry in manifest.videos.items()},
            manifest.sampling,
        )
    deque(task.compute(items[:1]), maxlen=0)
    start = time.perf_counter()
    deque(task.compute(items), maxlen=0)
    return time.perf_counter() - start


def overhead() -> list[Row]:
    """Each stage on one-second videos and a tiny CLIP, beside its bare work.

    The baseline's memory is the same stage's with a tenth of the videos.
    """
    rows = []
    with scratch() as folder:
        clip = build_tiny_clip(folder / "clip")
        video = write_video(folder / "video.mp4", 1, (64, 48), fps=2).read_bytes()
        few = _workspace(folder / "few", clip, video, range(MANY, MANY + FEW))
        many = _workspace(folder / "many", clip, video, range(MANY))
        for stage in STAGES:
            few_peak = time_stage(few.root, stage)[1]
            seconds, peak = time_stage(many.root, stage)
            cached = time_stage(many.root, stage)[0]
            bare = _bare_seconds(many, stage)
            note = (
                f"{MANY:,} videos: {1e3 * (seconds - bare) / MANY:.1f} ms a video over the bare "
                f"work; {1e3 * cached / MANY:.1f} ms a video from the cache"
            )
            rows.append(
                Row(f"overhead_{stage}", bare / seconds, seconds, bare, peak, few_peak, note)
            )
    return rows
