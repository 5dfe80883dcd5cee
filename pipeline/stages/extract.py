"""Stage `extract`: run the frozen encoders over each clip."""

import json

from shrike_avqa.pipeline.data.manifest import clip_path, read_manifest
from shrike_avqa.pipeline.data.npy import import_features
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.data.videos import REJECTED_FILE
from shrike_avqa.pipeline.tasks.extract import ExtractTask
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor, process, report_rejects
from shrike_avqa.pipeline.workspace.paths import Workspace


def run(workspace: Workspace, display: Display, executor: Executor) -> None:
    """Write features/<id>.safetensors."""
    settings = workspace.settings

    def publish(id: str, result: bytes) -> None:
        workspace.artifact("features", f"{id}.safetensors").write_bytes(result)

    if settings.features.imported:
        (problems, total), earlier = import_features(workspace, publish, display), {}
    else:
        manifest = read_manifest(workspace)
        recipe = recipe_of(settings.features, manifest.sampling)
        task = ExtractTask(run=settings.run, settings=settings.features, recipe=recipe)
        clips = {clip_path(workspace, id): entry for id, entry in manifest.videos.items()}
        items = task.clip_items(clips, manifest.sampling)
        done = process(task, items, lambda item, made: publish(item.id, made), display, executor)
        display.say(done.summary)
        problems, total, earlier = done.problems, len(items), manifest.rejected_ids
    record = workspace.artifact("features", REJECTED_FILE)
    if earlier | problems:
        record.write_text(json.dumps(earlier | problems, indent=2), encoding="utf-8")
    report_rejects(problems, total, settings.clip.max_rejected, f"See {record}.", display)
