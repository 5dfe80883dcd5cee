"""Stage `annotate`: ask a model for each segment's scene graph."""

from statistics import fmean

from shrike_avqa.annotation.schema import annotation_text
from shrike_avqa.pipeline.data.manifest import clip_path, read_manifest
from shrike_avqa.pipeline.tasks.annotate import AnnotateTask
from shrike_avqa.pipeline.work.display import Display, counted
from shrike_avqa.pipeline.work.executor import Executor, process, publish_cached, report_rejects
from shrike_avqa.pipeline.work.task import Item
from shrike_avqa.pipeline.workspace.paths import Workspace


def run(workspace: Workspace, display: Display, executor: Executor) -> None:
    """Write annotations/<id>.json."""
    settings, manifest = workspace.settings, read_manifest(workspace)
    usable: dict[str, float] = {}

    def publish(item: Item, result: bytes) -> None:
        made = task.annotation(item, result, manifest.videos[item.id])
        path = workspace.artifact("annotations", f"{item.id}.json")
        path.write_text(annotation_text(made), encoding="utf-8")
        # Asking again mends a lost request, but a greedy model would repeat an unusable reply.
        is_answered = all(segment.reply is not None for segment in made.segments)
        usable[item.id] = is_answered * fmean(segment.status == "ok" for segment in made.segments)

    wanted = AnnotateTask(run=settings.run, settings=settings.annotate)
    with wanted.identified(display.say, may_ask=settings.model.scene_graph) as task:
        clips = {id: (clip_path(workspace, id), clip) for id, clip in manifest.videos.items()}
        items = task.clip_items(clips, manifest.sampling)
        if not settings.model.scene_graph:
            known = counted(len(items) - len(publish_cached(task, items, publish)), "video")
            display.say(f"annotate: model.scene_graph is false; {known} from the work cache alone")
            return
        problems, summary = process(task, items, publish, display, executor)
    display.say(summary)
    note = "To ask these again, run `dvc repro --force --single-item annotate`."
    kept = sum(usable.get(id, 0) for id in problems)
    report_rejects(problems, len(items), settings.clip.max_rejected, note, display, kept)
