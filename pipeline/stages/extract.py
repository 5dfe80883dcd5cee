"""Stage `extract`: run the frozen encoders over each clip."""

from shrike_avqa.pipeline.data.manifest import clip_path, read_manifest
from shrike_avqa.pipeline.data.npy import import_features
from shrike_avqa.pipeline.data.recipe import recipe_of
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
        import_features(workspace, publish, display)
        return
    manifest = read_manifest(workspace)
    recipe = recipe_of(settings.features, manifest.sampling)
    task = ExtractTask(run=settings.run, settings=settings.features, recipe=recipe)
    clips = {clip_path(workspace, id): entry for id, entry in manifest.videos.items()}
    items = task.clip_items(clips, manifest.sampling)
    done = process(task, items, lambda item, result: publish(item.id, result), display, executor)
    display.say(done.summary)
    report_rejects(done.problems, len(items), settings.clip.max_rejected, "", display)
